//! Sends each call to the kernel that was chosen with the keys.

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
use super::armv8;
use super::portable::Portable;
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
use super::schedule::Schedule;
#[cfg(target_arch = "x86_64")]
use super::{aesni, vaes};
use crate::{Backend, Keys, Line, Nonce, Tag, Wiring};

#[cfg(target_arch = "x86_64")]
cpufeatures::new!(has_aesni, "aes", "pclmulqdq", "ssse3", "sse4.1");
#[cfg(target_arch = "x86_64")]
cpufeatures::new!(
    has_vaes,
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
        Backend::Vaes => has_aesni::get() && has_vaes::get(),
        #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
        Backend::Armv8 => has_armv8::get(),
        _ => false,
    }
}

#[inline(always)]
pub(super) fn run<T>(backend: Backend, work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn run_anywhere<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    match backend {
        // SAFETY: the CPU has the features, as the guard checks.
        #[cfg(target_arch = "x86_64")]
        Backend::Vaes if has_vaes::get() => unsafe { vaes::run(work) },
        _ => run_anywhere(work),
    }
}

/// Expanded keys for a kernel that this CPU is known to run.
#[derive(Clone)]
pub(crate) struct Dispatch(Kernel);

/// Private, so that only [`Dispatch::new`] can make a variant, after asking the CPU.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there is no allocator to box with")]
#[repr(u8)] // A tag in a niche takes three instructions to test.
enum Kernel {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Aesni(Schedule),
    #[cfg(target_arch = "x86_64")]
    Vaes(Schedule),
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Armv8(Schedule),
}

/// Calls the function of that name in the chosen kernel.
macro_rules! on_kernel {
    ($dispatch:ident.$function:ident $(::<$job:ident>)? ($($argument:expr),*)) => {
        match &$dispatch.0 {
            Kernel::Portable(keys) => keys.$function$(::<$job>)?($($argument),*),
            // SAFETY: `Dispatch::new` makes this variant only if the CPU has its features.
            #[cfg(target_arch = "x86_64")]
            Kernel::Aesni(keys) => unsafe { aesni::$function$(::<$job>)?(keys, $($argument),*) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Kernel::Vaes(keys) => unsafe { vaes::$function$(::<$job>)?(keys, $($argument),*) },
            // SAFETY: as above.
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
        Some(Self(match backend {
            // SAFETY: the CPU has the back end's features, as checked above.
            #[cfg(target_arch = "x86_64")]
            Backend::Aesni => Kernel::Aesni(unsafe { aesni::schedule(keys, wiring) }),
            // SAFETY: as above; they include those of `aesni`.
            #[cfg(target_arch = "x86_64")]
            Backend::Vaes => Kernel::Vaes(unsafe { aesni::schedule(keys, wiring) }),
            // SAFETY: as above.
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Backend::Armv8 => Kernel::Armv8(unsafe { armv8::schedule(keys, wiring) }),
            _ => Kernel::Portable(Portable::new(keys, wiring)),
        }))
    }

    pub(crate) fn fastest(keys: &Keys, wiring: Wiring) -> Self {
        Self::new(keys, wiring, Backend::fastest())
            .unwrap_or_else(|| Self(Kernel::Portable(Portable::new(keys, wiring))))
    }

    #[inline(always)]
    pub(crate) fn backend(&self) -> Backend {
        match self.0 {
            Kernel::Portable(_) => Backend::Portable,
            #[cfg(target_arch = "x86_64")]
            Kernel::Aesni(_) => Backend::Aesni,
            #[cfg(target_arch = "x86_64")]
            Kernel::Vaes(_) => Backend::Vaes,
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Kernel::Armv8(_) => Backend::Armv8,
        }
    }

    #[inline(always)]
    pub(crate) fn crypt<const JOB: u8>(&self, nonce: Nonce, line: &mut Line) -> Tag {
        // Only this kernel with the usual wiring is inlined, so only it gains from being tried first.
        #[cfg(target_arch = "x86_64")]
        if let Kernel::Vaes(keys) = &self.0
            && keys.wiring == Wiring::default()
        {
            // SAFETY: `Dispatch::new` makes this variant only if the CPU has its features.
            return Tag::from_word(unsafe {
                vaes::crypt_wired::<JOB>(keys, Wiring::default(), nonce, line)
            });
        }
        #[cfg(target_arch = "x86_64")]
        core::hint::cold_path();
        // A copy goes out of line, so that the caller's own line can stay in a register.
        let mut copy = *line;
        let tag = self.crypt_apart::<JOB>(nonce, &mut copy);
        *line = copy;
        tag
    }

    #[inline(never)]
    fn crypt_apart<const JOB: u8>(&self, nonce: Nonce, line: &mut Line) -> Tag {
        Tag::from_word(on_kernel!(self.crypt::<JOB>(nonce, line)))
    }

    #[inline]
    pub(crate) fn crypt_batch<const JOB: u8>(
        &self,
        nonces: &[Nonce],
        lines: &mut [Line],
        tags: &mut [Tag],
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Kernel::Vaes(keys) = &self.0 {
            // SAFETY: `Dispatch::new` makes this variant only if the CPU has its features.
            return unsafe { vaes::crypt_batch::<JOB>(keys, nonces, lines, tags) };
        }
        // One line's five AES blocks already fill a 128-bit pipeline.
        for ((nonce, line), tag) in nonces.iter().zip(lines).zip(tags) {
            *tag = self.crypt::<JOB>(*nonce, line);
        }
    }

    #[inline]
    pub(crate) fn tag_batch(&self, nonces: &[Nonce], lines: &[Line], tags: &mut [Tag]) {
        #[cfg(target_arch = "x86_64")]
        if let Kernel::Vaes(keys) = &self.0 {
            // SAFETY: `Dispatch::new` makes this variant only if the CPU has its features.
            return unsafe { vaes::tag_batch(keys, nonces, lines, tags) };
        }
        for ((nonce, line), tag) in nonces.iter().zip(lines).zip(tags) {
            *tag = self.tag(*nonce, line);
        }
    }

    #[inline(always)]
    pub(crate) fn tag(&self, nonce: Nonce, line: &Line) -> Tag {
        Tag::from_word(on_kernel!(self.tag(nonce, line)))
    }

    #[inline(always)]
    pub(crate) fn pack(&self, nonce: Nonce, counters: &Line) -> Line {
        #[cfg(target_arch = "x86_64")]
        if let Kernel::Vaes(keys) = &self.0 {
            // SAFETY: `Dispatch::new` makes this variant only if the CPU has its features.
            return unsafe { vaes::pack(keys, nonce, counters) };
        }
        self.pack_plainly(nonce, &{ *counters })
    }

    #[cold]
    #[inline(never)]
    fn pack_plainly(&self, nonce: Nonce, counters: &Line) -> Line {
        self.tag(nonce, &Tag::unpack(counters).0).pack(counters)
    }

    /// Leaves the counters in `line`, and gives the tag that it carried and the one that it should.
    #[inline(always)]
    pub(crate) fn unpack(&self, nonce: Nonce, line: &mut Line) -> [Tag; 2] {
        #[cfg(target_arch = "x86_64")]
        if let Kernel::Vaes(keys) = &self.0 {
            // SAFETY: `Dispatch::new` makes this variant only if the CPU has its features.
            return unsafe { vaes::unpack(keys, nonce, line) }.map(Tag::from_word);
        }
        let mut copy = *line;
        let tags = self.unpack_plainly(nonce, &mut copy);
        *line = copy;
        tags
    }

    #[cold]
    #[inline(never)]
    fn unpack_plainly(&self, nonce: Nonce, line: &mut Line) -> [Tag; 2] {
        let carried;
        (*line, carried) = Tag::unpack(line);
        [carried, self.tag(nonce, line)]
    }

    pub(crate) fn hash(&self, line: &Line) -> u64 {
        on_kernel!(self.hash(line))
    }
}
