//! The flags of `sealmem store`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use sealmem::Size;

#[derive(Debug, Subcommand)]
pub(crate) enum StoreCommand {
    /// Make a random key, in a new file that only you can read
    Keygen {
        /// Where to write it
        file: PathBuf,
    },
    /// Make a store of zeros, and its anchor
    Create {
        #[command(flatten)]
        store: StoreArgs,
        /// How many bytes it holds at first, up to 512GiB. Zeros take no space
        #[arg(long, value_name = "N", default_value = "0")]
        size: Size,
    },
    /// Commit a file's bytes: all of them, or none. The store grows if it must
    Write(WriteArgs),
    /// Print verified bytes to standard output
    Read {
        #[command(flatten)]
        store: StoreArgs,
        /// The first of them
        #[arg(long, value_name = "N", default_value = "0")]
        at: Size,
        /// How many [default: to the end]
        #[arg(long, value_name = "N")]
        len: Option<Size>,
    },
    /// Cut a store short and give the space back, or extend it with zeros
    Resize {
        #[command(flatten)]
        store: StoreArgs,
        /// How many bytes it will hold
        #[arg(long, value_name = "N")]
        size: Size,
    },
    /// Copy a store to a new one: a backup, or a change of key
    Copy(CopyArgs),
    /// Check all that was ever written, and list any damage
    Verify {
        #[command(flatten)]
        store: StoreArgs,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Describe a store, once its key, anchor and age are checked
    Info {
        #[command(flatten)]
        store: StoreArgs,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Debug, Args)]
pub(crate) struct WriteArgs {
    #[command(flatten)]
    pub(crate) store: StoreArgs,
    /// The file to write into the store [default: standard input]
    pub(crate) input: Option<PathBuf>,
    /// Where its first byte goes
    #[arg(long, value_name = "N")]
    pub(crate) at: Size,
    /// Write nothing unless the input has just this many bytes
    #[arg(long, value_name = "N")]
    pub(crate) len: Option<Size>,
    /// Make the store end where the input does. A pipe needs --len too
    #[arg(long)]
    pub(crate) truncate: bool,
}

#[derive(Debug, Args)]
pub(crate) struct CopyArgs {
    #[command(flatten)]
    pub(crate) from: StoreArgs,
    /// The new store
    pub(crate) to: PathBuf,
    /// The new store's anchor
    #[arg(long, value_name = "FILE")]
    pub(crate) to_anchor: PathBuf,
    /// The new store's key [default: the old one's]
    #[arg(long, value_name = "FILE")]
    pub(crate) to_key_file: Option<PathBuf>,
    /// Copy what is intact in a damaged store, with zeros for the rest, and list the damage
    #[arg(long)]
    pub(crate) salvage: bool,
}

#[derive(Debug, Args)]
pub(crate) struct StoreArgs {
    /// The store, which may be on a disk that you do not trust
    #[arg(value_name = "STORE")]
    pub(crate) file: PathBuf,
    /// The small file that says which commit is the latest. Keep it on a disk that you trust: whoever
    /// can roll back both files wins
    #[arg(long, value_name = "FILE")]
    pub(crate) anchor: PathBuf,
    /// A file of 32 random bytes, raw or in hex [default: the hex in SEALMEM_KEY]
    #[arg(long, value_name = "FILE")]
    pub(crate) key_file: Option<PathBuf>,
    /// The most of the file to hold in memory [default: 16MiB]
    #[arg(long, value_name = "N")]
    pub(crate) cache: Option<Size>,
}
