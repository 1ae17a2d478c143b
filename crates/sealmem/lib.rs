//! Secure memory that you can run: published designs for memory encryption and integrity, with real
//! cryptography on every access.
//!
//! ```
//! use sealmem::{Config, Error, LineAddr, Scheme, SecureMemory};
//!
//! let mut memory = SecureMemory::new(Config::new(Scheme::sgx(), 96 << 20))?;
//! memory.write(0, b"balance: 100")?;
//! let yesterday = *memory.store().get(LineAddr::containing(0));
//! memory.write(0, b"balance:   0")?;
//!
//! // The adversary puts the old ciphertext back.
//! *memory.store_mut().get_mut(LineAddr::containing(0))? = yesterday;
//! assert!(matches!(memory.read(0, &mut [0; 12]), Err(Error::Integrity(_))));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Keep data in encrypted, authenticated, replay-protected memory | [`SecureMemory`] |
//! | Keep data in a file that survives a crash and cannot be rolled back | [`store::SealedFile`] |
//! | Measure what a scheme costs on a trace | [`replay::Replay`] |
//! | Cross many traces, schemes and settings | [`replay::sweep`] |
//! | Run a scheme of your own under our commands | `cli` |
//! | Cut the power and recover | [`SecureMemory::crash`], [`DumpDir`] |
//! | Attack a scheme, or any implementation of your own | [`oracle::Oracle`] |
//! | Learn whether a scheme survives a crash at any point | [`oracle::crash::Sweep`] |
//! | Hand secure memory to another process | `forest`, with `attest` |
//! | Move a running enclave to another process | `migration` |
//! | Read, convert or generate traces | [`trace::Trace`] |
//! | Run a scheme inside gem5, Ramulator or another simulator | [`replay::SecurityEngine`] |
//! | Step a golden model beside hardware | [`golden`], with [`stimulus`] for our attacks |
//! | Check hardware against known answers | [`vectors`] |
//! | Run the experiments of the papers | `papers` |
//! | Draw charts as the commands do | `charts` |
//! | Use the cipher or the tree alone | [`mee_core`], [`integrity_tree`] |
//!
//! The crate has two features. Both are on by default, and each works without the other.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` | The modules `cli`, `charts` and `papers` |
//! | `network` | The modules `attest`, `forest` and `migration`, which need TLS and so a C compiler. With `cli`, also their commands and their papers' experiments |

#![forbid(unsafe_code)]

// The command line names this crate as any other program would, and so sees no private item.
#[cfg(feature = "cli")]
extern crate self as sealmem;

#[cfg(feature = "cli")]
pub mod cli;
pub mod reports;
pub mod stimulus;
pub mod vectors;

#[doc(inline)]
pub use sealmem_engine::*;
#[cfg(feature = "network")]
pub use {enclave_migration as migration, mmt_forest as forest, sealmem_attest as attest};
#[cfg(feature = "cli")]
pub use {sealmem_charts as charts, sealmem_papers as papers};
pub use {
    sealmem_golden as golden, sealmem_oracle as oracle, sealmem_store as store,
    sealmem_trace as trace,
};

/// Replays a trace through secure memories, checks every read, and reports what each scheme cost.
///
/// Start at [`Replay`](replay::Replay) for one trace, or at [`sweep`](replay::sweep) for many.
pub mod replay {
    #[doc(inline)]
    pub use sealmem_replay::*;
    #[doc(inline)]
    pub use sealmem_sweep as sweep;
}

/// Compiles and runs the code in the README and the manual.
#[cfg(all(doctest, feature = "cli", feature = "network"))]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/extending.md")]
#[doc = include_str!("../../docs/forest.md")]
#[doc = include_str!("../../docs/oracle.md")]
#[doc = include_str!("../../docs/simulators.md")]
#[doc = include_str!("../../docs/store.md")]
#[doc = include_str!("../../docs/tutorial.md")]
struct Manual;

/// The same for the manuals of earlier releases, whose programs keep working.
#[cfg(all(doctest, feature = "cli", feature = "network"))]
#[doc = include_str!("../../tests/released/0.1.0/programs.md")]
struct Released;
