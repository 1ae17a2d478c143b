//! A batch gives just what its requests would one at a time, even if its checks are deferred.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sealmem_engine::{
    Batch, Builder, CacheConfig, Config, DeferredChecks, Event, Keys, LINE_BYTES, Scheme,
    SecureMemory, SparseStore,
};

const LINES: u64 = 1024;

fn builder(scheme: &Scheme) -> Builder {
    let mut config = Config::new(scheme.clone(), LINES * LINE_BYTES as u64);
    config.cache = CacheConfig::new(512, 2).unwrap();
    SecureMemory::builder(config).keys(Keys::from_bytes([1; 16], [2; 16], [3; 64]))
}

/// Every line is written, and then a bit of the store's `altered` line flips.
fn filled(
    scheme: &Scheme,
    altered: Option<prop::sample::Index>,
) -> SecureMemory<SparseStore, Vec<Event>> {
    let mut memory = builder(scheme).observer(Vec::new()).build().unwrap();
    memory.write(0, &[7; LINES as usize * LINE_BYTES]).and_then(|()| memory.flush()).unwrap();
    if let Some(altered) = altered {
        let lines = Vec::from_iter(memory.store().lines().map(|(at, _)| at));
        memory.store_mut().get_mut(*altered.get(&lines)).unwrap().as_bytes_mut()[9] ^= 1;
    }
    memory
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..ProptestConfig::default() })]

    /// The one hot line overflows its counter, and is read just after it is written.
    #[test]
    fn the_bytes_the_events_and_the_first_failure_are_those_of_single_requests(
        scheme in prop::sample::select(Scheme::all().to_vec()),
        altered in prop::option::of(any::<prop::sample::Index>()),
        requests in vec((prop_oneof![Just(70), 0..LINES], prop_oneof![9 => Just(LINE_BYTES), 1 => 1..LINE_BYTES], any::<Option<u8>>()), 0..900),
    ) {
        let mut together = filled(&scheme, altered);
        let mut singly = filled(&scheme, altered);
        let mut batch = Batch::new();
        let mut expected = Vec::new();
        let mut failure = None;
        for (index, (line, length, written)) in requests.into_iter().enumerate() {
            let address = line * LINE_BYTES as u64;
            let mut bytes = vec![written.unwrap_or(0); length];
            match written {
                Some(_) => batch.write(address, &bytes),
                None => _ = batch.read(address, length),
            }
            if failure.is_none() {
                let served = match written {
                    Some(_) => singly.write(address, &bytes),
                    None => singly.read(address, &mut bytes).map(|()| expected.extend(bytes)),
                };
                failure = served.err().map(|error| (index, error.to_string()));
            }
        }
        let mut output = Vec::new();
        let served = together.execute(&batch, &mut output);
        prop_assert_eq!(&served.err().map(|failure| (failure.index, failure.error.to_string())), &failure);
        prop_assert!(output == expected);
        prop_assert!(together.observer() == singly.observer());
        prop_assert!(together.store().lines().eq(singly.store().lines()));

        let mut deferring = filled(&scheme, altered);
        let mut checks = DeferredChecks::default();
        let served = deferring.execute_deferring(&batch, &mut output, &mut checks);
        let checked = deferring.checker().check(&batch, &checks).and(served);
        prop_assert_eq!(&checked.err().map(|failure| (failure.index, failure.error.to_string())), &failure);
        prop_assert!(output.starts_with(&expected));
        if failure.is_none() {
            prop_assert!(deferring.observer() == singly.observer());
            prop_assert!(deferring.store().lines().eq(singly.store().lines()));
        }
    }
}
