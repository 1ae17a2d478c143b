//! Sends each call to the kernel that was chosen with the keys.

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
use super::armv8;
use super::portable::Portable;
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
use super::schedule::Schedule;
#[cfg(target_arch = "x86_64")]
use super::{aesni, avx2, avx512};
use crate::{Backend, Keys, Line, Nonce, Tag, Wiring};

#[cfg(target_arch = "x86_64")]
cpufeatures::new!(has_aesni, "aes", "pclmulqdq", "ssse3", "sse4.1");
#[cfg(target_arch = "x86_64")]
cpufeatures::new!(has_avx2, "aes", "pclmulqdq", "avx2", "bmi1", "bmi2");
#[cfg(target_arch = "x86_64")]
cpufeatures::new!(
    has_avx512,
    "aes",
    "vaes",
    "vpclmulqdq",
    "avx512f",
    "avx512bw",
    "avx512vl",
    "bmi1",
    "bmi2"
);
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
cpufeatures::new!(has_armv8, "aes");

pub(super) fn cpu_runs(backend: Backend) -> bool {
    match backend {
        Backend::Portable => true,
        #[cfg(target_arch = "x86_64")]
        Backend::Aesni => has_aesni::get(),
        #[cfg(target_arch = "x86_64")]
        Backend::Vaes256 => has_aesni::get() && has_avx2::get() && avx2::Vaes::detect().is_some(),
        #[cfg(target_arch = "x86_64")]
        Backend::Vaes => has_aesni::get() && has_avx512::get(),
        #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
        Backend::Armv8 => has_armv8::get(),
        _ => false,
    }
}

/// Each arm is another compiled copy of `work`.
#[inline(always)]
pub(super) fn run<T>(backend: Backend, work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn run_anywhere<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // The copies change no result, and would double the time of a debug build.
    if cfg!(debug_assertions) && !cfg!(test) {
        return run_anywhere(work);
    }
    match backend {
        // SAFETY: the CPU has the features, as the guard checks.
        #[cfg(target_arch = "x86_64")]
        Backend::Vaes if has_avx512::get() => unsafe { avx512::run(work) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Backend::Vaes256 | Backend::Aesni if has_avx2::get() => unsafe { avx2::run(work) },
        _ => run_anywhere(work),
    }
}

/// Expanded keys for a kernel that this CPU is known to run.
#[derive(Clone)]
pub(crate) struct Dispatch {
    kernel: Kernel,
    backend: Backend,
}

/// Private, so that only [`Dispatch::new`] can make a variant, after asking the CPU. That is why each call of a kernel
/// below is safe.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there is no allocator to box with")]
#[repr(u8)] // A tag in a niche takes three instructions to test.
enum Kernel {
    Portable(Portable),
    /// For a CPU without AVX2, or a wiring other than the default.
    #[cfg(target_arch = "x86_64")]
    Aesni(Schedule),
    #[cfg(target_arch = "x86_64")]
    Avx2(Option<avx2::Vaes>, Schedule),
    #[cfg(target_arch = "x86_64")]
    Avx512(Schedule),
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Armv8(Schedule),
}

/// Calls the function of that name in a kernel that has every wiring.
macro_rules! on_kernel {
    ($dispatch:ident.$function:ident $(::<$job:ident>)? ($($argument:expr),*)) => {
        match &$dispatch.kernel {
            Kernel::Portable(keys) => keys.$function$(::<$job>)?($($argument),*),
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Aesni(keys) | Kernel::Avx2(_, keys) => unsafe { aesni::$function$(::<$job>)?(keys, $($argument),*) },
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512(keys) => unsafe { avx512::$function$(::<$job>)?(keys, $($argument),*) },
            // SAFETY: see `Kernel`.
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Kernel::Armv8(keys) => unsafe { armv8::$function$(::<$job>)?(keys, $($argument),*) },
        }
    };
}

impl Dispatch {
    pub(crate) fn new(keys: &Keys, wiring: Wiring, backend: Backend) -> Option<Self> {
        if !cpu_runs(backend) {
            return None;
        }
        let kernel = match backend {
            #[cfg(target_arch = "x86_64")]
            Backend::Aesni | Backend::Vaes256 | Backend::Vaes => {
                // SAFETY: each of these back ends needs AES-NI, and the CPU runs this one.
                let schedule = unsafe { aesni::schedule(keys, wiring) };
                if backend == Backend::Vaes {
                    Kernel::Avx512(schedule)
                } else if has_avx2::get() && wiring == Wiring::default() {
                    Kernel::Avx2(
                        avx2::Vaes::detect().filter(|_| backend == Backend::Vaes256),
                        schedule,
                    )
                } else {
                    Kernel::Aesni(schedule)
                }
            }
            // SAFETY: the CPU runs this back end.
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Backend::Armv8 => Kernel::Armv8(unsafe { armv8::schedule(keys, wiring) }),
            _ => Kernel::Portable(Portable::new(keys, wiring)),
        };
        Some(Self { kernel, backend })
    }

    pub(crate) fn fastest(keys: &Keys, wiring: Wiring) -> Self {
        Self::new(keys, wiring, Backend::fastest()).unwrap_or_else(|| Self {
            kernel: Kernel::Portable(Portable::new(keys, wiring)),
            backend: Backend::Portable,
        })
    }

    #[inline(always)]
    pub(crate) fn backend(&self) -> Backend {
        self.backend
    }

    /// The vector kernels can be inlined into a hot loop. The others are called.
    #[inline(always)]
    pub(crate) fn crypt<const JOB: u8>(&self, nonce: Nonce, line: &mut Line) -> Tag {
        Tag::from_word(match &self.kernel {
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2(vaes, keys) => unsafe { avx2::crypt::<JOB>(keys, *vaes, nonce, line) },
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512(keys) if keys.wiring == Wiring::default() => unsafe {
                avx512::crypt_wired::<JOB>(keys, Wiring::default(), nonce, line)
            },
            _ => on_copy(line, |line| self.crypt_apart::<JOB>(nonce, line)),
        })
    }

    #[inline(never)]
    fn crypt_apart<const JOB: u8>(&self, nonce: Nonce, line: &mut Line) -> u64 {
        on_kernel!(self.crypt::<JOB>(nonce, line))
    }

    #[inline]
    pub(crate) fn crypt_batch<const JOB: u8>(
        &self,
        nonces: &[Nonce],
        lines: &mut [Line],
        tags: &mut [Tag],
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Kernel::Avx512(keys) = &self.kernel {
            // SAFETY: see `Kernel`.
            return unsafe { avx512::crypt_batch::<JOB>(keys, nonces, lines, tags) };
        }
        // The CPU overlaps one line's blocks with the next's.
        for ((nonce, line), tag) in nonces.iter().zip(lines).zip(tags) {
            *tag = self.crypt::<JOB>(*nonce, line);
        }
    }

    #[inline]
    pub(crate) fn tag_batch(&self, nonces: &[Nonce], lines: &[Line], tags: &mut [Tag]) {
        #[cfg(target_arch = "x86_64")]
        if let Kernel::Avx512(keys) = &self.kernel {
            // SAFETY: see `Kernel`.
            return unsafe { avx512::tag_batch(keys, nonces, lines, tags) };
        }
        for ((nonce, line), tag) in nonces.iter().zip(lines).zip(tags) {
            *tag = self.tag(*nonce, line);
        }
    }

    #[inline(always)]
    pub(crate) fn tag(&self, nonce: Nonce, line: &Line) -> Tag {
        Tag::from_word(match &self.kernel {
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2(vaes, keys) => unsafe { avx2::tag(keys, *vaes, nonce, line) },
            _ => on_kernel!(self.tag(nonce, line)),
        })
    }

    #[inline(always)]
    pub(crate) fn pack(&self, nonce: Nonce, counters: &Line) -> Line {
        match &self.kernel {
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2(vaes, keys) => unsafe { avx2::pack(keys, *vaes, nonce, counters) },
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512(keys) => unsafe { avx512::pack(keys, nonce, counters) },
            _ => self.pack_apart(nonce, &{ *counters }),
        }
    }

    #[inline(never)]
    fn pack_apart(&self, nonce: Nonce, counters: &Line) -> Line {
        self.tag(nonce, &Tag::unpack(counters).0).pack(counters)
    }

    /// Leaves the counters in `line`, and gives the tag that it carried and the one that it should.
    #[inline(always)]
    pub(crate) fn unpack(&self, nonce: Nonce, line: &mut Line) -> [Tag; 2] {
        let [carried, computed] = match &self.kernel {
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2(vaes, keys) => unsafe { avx2::unpack(keys, *vaes, nonce, line) },
            // SAFETY: see `Kernel`.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512(keys) => unsafe { avx512::unpack(keys, nonce, line) },
            _ => on_copy(line, |line| self.unpack_apart(nonce, line)),
        };
        [Tag::from_word(carried), Tag::from_word(computed)]
    }

    #[inline(never)]
    fn unpack_apart(&self, nonce: Nonce, line: &mut Line) -> [u64; 2] {
        let carried;
        (*line, carried) = Tag::unpack(line);
        [carried.value(), self.tag(nonce, line).value()]
    }

    pub(crate) fn hash(&self, line: &Line) -> u64 {
        on_kernel!(self.hash(line))
    }
}

/// A call that is never inlined gets a copy, so that the caller's own line can stay in registers. The vector kernels get
/// none: outside a hot loop the copy is stored in narrow pieces, and their wide load would wait for those.
#[inline(always)]
fn on_copy<T>(line: &mut Line, call: impl FnOnce(&mut Line) -> T) -> T {
    let mut copy = *line;
    let result = call(&mut copy);
    *line = copy;
    result
}
