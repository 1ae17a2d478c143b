//! `sealmem forest authority`, `machine` and `revoke`.

use sealmem::attest::{Authority, Machine, Measurement};

use super::args::{AuthorityArgs, MachineArgs, RevokeArgs};
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::output;

pub(super) fn serve(args: &AuthorityArgs) -> CommandResult {
    let mut authority = Authority::open(&args.dir)?;
    for name in &args.allow {
        authority.allow(Measurement::of(name))?;
    }
    let server = authority.serve(args.listen, |from, outcome| match outcome {
        // It goes on serving though nobody reads its log.
        Ok(peer) => {
            _ = output::print(format_args!(
                "{} at {from} runs {} on the machine {}\n",
                peer.identity(),
                peer.measurement(),
                peer.machine()
            ))
        }
        Err(error) => output::remark("warning", format_args!("turned away {from}: {error}")),
    })?;
    let machine = args.dir.join(Authority::MACHINE_FILE);
    output::print(format_args!(
        "listening on {}\nAttestation is emulated: whoever can read {} can join. Ctrl-C stops it.\n",
        server.address(),
        machine.display()
    ))?;
    // Each node id is on the disk before it is given out, so there is nothing to do on the way out.
    loop {
        std::thread::park();
    }
}

pub(super) fn manufacture(args: &MachineArgs) -> CommandResult {
    if args.id {
        output::print(format_args!("{}\n", Machine::load(&args.file)?.id()?))?;
        return Ok(Status::Passed);
    } else if args.file.as_os_str() == "-" {
        return Err(Failure::bad_input("a machine's key is not printed; give a file's name"));
    } else if args.file.symlink_metadata().is_ok() {
        return Err(Failure::bad_input(format!(
            "{} exists; choose another name",
            args.file.display()
        )));
    }
    let machine = Authority::manufacture(&args.dir)?;
    machine.save(&args.file)?;
    let file = output::quoted_path(&args.file);
    output::print(format_args!(
        "made the machine {}; use it with --machine-file {file}\n",
        machine.id()?
    ))?;
    Ok(Status::Passed)
}

pub(super) fn revoke(args: &RevokeArgs) -> CommandResult {
    Authority::revoke(&args.dir, args.id)?;
    output::print(format_args!(
        "revoked {}; nodes that are running do not know that until they start again\n",
        args.id
    ))?;
    Ok(Status::Passed)
}
