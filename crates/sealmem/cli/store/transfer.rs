//! `store write` and `store read`.

use std::fs::File;
use std::io::{self, Read};

use same_file::Handle;

use super::args::{StoreArgs, WriteArgs};
use crate::cli::failure::Failure;
use crate::cli::interrupt::Stoppable;
use crate::cli::output;

/// Bytes move this many at a time, at multiples of it, so that blocks stay whole.
const CHUNK_BYTES: u64 = 256 << 10;

pub(super) fn write(args: &WriteArgs) -> Result<(), Failure> {
    let store = &args.store;
    let (mut input, input_name) = open_input(args)?;
    let is_file = input.as_file().metadata().is_ok_and(|metadata| metadata.is_file());
    if args.truncate && !is_file && args.len.is_none() {
        return Err(Failure::bad_input(format!(
            "{input_name} is not a file, so if its producer failed, --truncate would cut the store short; \
             save it to a file first, or give --len"
        )));
    }
    let mut file = store.open_to_write()?;
    let mut at = args.at.0;
    if args.truncate {
        // Cutting first drops any damage that the input replaces.
        file.set_size(at).map_err(|error| store.explain(error))?;
    }
    let mut chunk = Vec::new();
    loop {
        let wanted = to_boundary(at);
        chunk.clear();
        Stoppable(input.as_file_mut()).take(wanted).read_to_end(&mut chunk).map_err(|error| {
            Failure::trouble(format!("cannot read {input_name}, so nothing was written: {error}"))
        })?;
        file.write_at(at, &chunk).map_err(|error| store.explain(error))?;
        at += chunk.len() as u64;
        if (chunk.len() as u64) < wanted {
            break;
        }
    }

    let written = at - args.at.0;
    if let Some(length) = args.len.filter(|length| length.0 != written) {
        return Err(Failure::bad_input(format!(
            "{}: the input has {written} bytes and not {}, so nothing was written; check the input, or --len",
            store.file.display(),
            length.0
        )));
    }
    file.commit().map_err(|error| store.explain(error))
}

/// The input, and its name for messages.
fn open_input(args: &WriteArgs) -> Result<(Handle, String), Failure> {
    let (opened, name) = match args.input.as_ref().filter(|path| *path != "-") {
        Some(path) => (File::open(path).and_then(Handle::from_file), path.display().to_string()),
        None => (Handle::stdin(), "standard input".to_owned()),
    };
    let input = opened.map_err(|error| {
        Failure::bad_input(format!("{name}: cannot read it: {error}; check the path"))
    })?;
    // It would grow as fast as it was read.
    if args.store.file.is_file()
        && Handle::from_path(&args.store.file).is_ok_and(|store| store == input)
    {
        return Err(Failure::bad_input(format!("{name} is the store itself; give another input")));
    }
    Ok((input, name))
}

pub(super) fn read(store: &StoreArgs, mut at: u64, length: Option<u64>) -> Result<(), Failure> {
    let file = store.open_to_read()?;
    let size = file.size();
    let length = length.unwrap_or(size.saturating_sub(at));
    let end = at.checked_add(length).filter(|end| *end <= size).ok_or_else(|| {
        Failure::bad_input(format!(
            "{}: {length} bytes at offset {at} do not lie within the store's {size} bytes; lower \
             --at or --len",
            store.file.display()
        ))
    })?;
    let mut buffer = vec![0; CHUNK_BYTES as usize];
    let mut verified = Ok(());
    output::print_with(|out| -> io::Result<()> {
        while at < end {
            let chunk = &mut buffer[..to_boundary(at).min(end - at) as usize];
            verified = file.read_at(at, chunk);
            if verified.is_err() {
                break;
            }
            out.write_all(chunk)?;
            at += chunk.len() as u64;
        }
        Ok(())
    })?;
    verified.map_err(|error| store.explain(error))
}

fn to_boundary(offset: u64) -> u64 {
    CHUNK_BYTES - offset % CHUNK_BYTES
}
