//! Any text as a file of settings. What passes its check must make memories that work.

#![no_main]

use sealmem::replay::Settings;
use sealmem::{Error, SecureMemory};

/// A larger cache only takes longer to make.
const MOST_CACHE_BYTES: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut settings = Settings::new();
    let Ok(configs) = settings.read_toml("fuzz", text).and_then(|settings| settings.configs())
    else {
        return;
    };
    for config in configs {
        if config
            .layout()
            .unwrap()
            .design()
            .is_some_and(|design| design.caches.bytes() > MOST_CACHE_BYTES)
        {
            continue;
        }
        let last = config.base + (config.size_bytes - 1);
        let mut byte = [0];
        let mut memory = SecureMemory::new(config).unwrap();
        match memory
            .write(last, &[7])
            .and_then(|()| memory.flush())
            .and_then(|()| memory.read(last, &mut byte))
        {
            Ok(()) => assert_eq!(byte, [7]),
            Err(error) => assert!(matches!(error, Error::Exhausted { .. }), "{error}"),
        }
    }
});
