//! What a scheme declares is attacked unasked: its regions, its MACs of any width, and its fences.

use integrity_tree::{Durability, Error, Moved, Nodes, Policy, Trusted};
use sealmem_engine::{
    Batch, Check, Config, CounterMode, Line, LineAddr, Port, Protection, Region, Register, Scheme,
    Update, Value,
};
use sealmem_oracle::crash::{Attack, CrashOutcome, Options, Phase, Run, Sweep};
use sealmem_oracle::script::{Script, Story};
use sealmem_oracle::{MemorySettings, Oracle, Property, Subject, Verdict};

/// The one line in use, in a region so large that no blind attack would hit it.
const MARK_LINE: u64 = 777_777;

/// When the scheme believes its region with no check.
#[derive(Clone, Copy, PartialEq)]
enum Trust {
    Never,
    InRecovery,
    Always,
}

/// Counter mode that keeps the end of the written data in a register and in a region, and fetches no line past it.
struct HighWaterMark {
    trust: Trust,
    region: Region,
    register: Register,
}

impl Protection for HighWaterMark {
    fn read(&mut self, port: &mut dyn Port, line: LineAddr) -> Result<Value<Line>, Error> {
        let mark = match self.trust {
            Trust::Always => *port.hardware().read_region(self.region, MARK_LINE)?,
            _ => port.hardware().register(self.register, 0)?,
        };
        if line.number() >= mark.word(0) {
            return Ok(Value::new(Line::ZERO));
        }
        CounterMode.read(port, line)
    }

    fn write(
        &mut self,
        port: &mut dyn Port,
        line: LineAddr,
        plaintext: Value<Line>,
    ) -> Result<(), Error> {
        CounterMode.write(port, line, plaintext)?;
        let hardware = port.hardware();
        let mut mark = hardware.register(self.register, 0)?;
        mark.set_word(0, mark.word(0).max(line.number() + 1));
        hardware.set_register(self.register, 0, mark)?;
        Ok(hardware.write_region(self.region, MARK_LINE, Value::new(mark))?)
    }

    fn reencrypt(&mut self, port: &mut dyn Port, moved: &[Moved]) -> Result<(), Error> {
        CounterMode.reencrypt(port, moved)
    }

    fn is_under(
        &mut self,
        port: &mut dyn Port,
        line: LineAddr,
        counter: u64,
    ) -> Result<bool, Error> {
        CounterMode.is_under(port, line, counter)
    }
}

/// That data path over `bmt-persist`.
fn high_water_mark(trust: Trust) -> Scheme {
    let parts = Scheme::named("bmt-persist").unwrap().parts().unwrap().clone();
    Scheme::new("mark", move |setup| {
        setup.parts(parts.clone());
        setup.claim(Property::ALL);
        let region = setup.region("mark", 1 << 20);
        let register = setup.register("mark", 8);
        setup.protection(move |_| HighWaterMark { trust, region, register });
        setup.recovery("mark", "reload the mark", move |memory| {
            let leaves = memory.stored(0, 0..u64::MAX)?;
            memory.rebuild_to_root(leaves)?;
            let mut mark = Line::ZERO;
            mark.set_word(0, memory.read_region(region, MARK_LINE)?.word(0));
            match trust {
                Trust::InRecovery => memory.set_register(register, 0, mark),
                _ => memory.compare(register, 0, &mark),
            }
        });
        Ok(())
    })
}

fn quick_oracle() -> Oracle {
    Oracle::new().cases(150).depth(2)
}

fn broken_claims(subject: &Subject) -> Vec<Property> {
    let report = quick_oracle().check(subject).unwrap();
    let failed = report.findings().iter().filter(|finding| finding.fails());
    failed.map(|finding| finding.property).collect()
}

fn play(subject: &Subject, steps: &str) -> Story {
    let text = format!("#sealmem-script 2\n{}", steps.replace(';', "\n"));
    text.parse::<Script>().unwrap().play(subject).unwrap()
}

fn with_settings(name: &str, keys: &[(&str, &str)]) -> Subject {
    let mut settings = MemorySettings::default();
    for (key, value) in keys {
        settings.set(key, value).unwrap();
    }
    Subject::with_settings(Scheme::named(name).unwrap(), &settings)
}

/// Writes to rising addresses, each followed by a fence, with every attack at every point.
fn sweep(scheme: Scheme) -> Run {
    let mut requests = Batch::new();
    for step in 1..=24 {
        requests.write(u64::from(step) * 0x840, &[step; 64]);
        requests.fence();
    }
    let mut options = Options::default();
    options.tamper = true;
    Sweep::new(Config::new(scheme, 1 << 20), &requests, options).unwrap().run().unwrap()
}

#[test]
fn a_region_that_is_checked_withstands_the_oracle_and_the_sweep() {
    assert_eq!(broken_claims(&high_water_mark(Trust::Never).into()), []);

    let run = sweep(high_water_mark(Trust::Never));
    assert!(run.passed(), "{:?}", run.first_failure);
    let tally = run.tampering.iter().find(|tally| tally.attack == Attack::Any).unwrap();
    assert!(tally.caught[Check::Own.name()] > 0, "{tally:?}");
}

#[test]
fn a_region_that_every_read_trusts_is_flipped_and_replayed() {
    let subject = high_water_mark(Trust::Always).into();
    for property in [Property::Spoof, Property::Replay] {
        let finding = quick_oracle().check_only(&subject, property).unwrap();
        let example = finding.counterexample.unwrap();
        let text = example.script.to_string();
        assert!(text.starts_with("#sealmem-script 2\n"), "{text}");
        assert!(text.contains("region0"), "{text}");
        assert!(example.story.to_string().contains("`mark`"), "{}", example.story);

        let saved: Script = text.parse().unwrap();
        assert_eq!(saved.play(&subject).unwrap().broken, [property]);
        let elsewhere = saved.play(&Scheme::sgx().into()).unwrap();
        assert_eq!(elsewhere.broken, [], "a scheme with no region plays it too");
    }
}

#[test]
fn a_region_that_only_recovery_trusts_is_attacked_while_the_power_is_off() {
    assert_eq!(broken_claims(&high_water_mark(Trust::InRecovery).into()), [Property::Rollback]);

    let run = sweep(high_water_mark(Trust::InRecovery));
    assert_eq!(run.outcomes.failed(), 0);
    for tally in &run.tampering {
        assert_eq!(tally.missed > 0, tally.attack == Attack::Any, "{tally:?}");
    }
    let failure = run.first_failure.unwrap();
    assert!(failure.explanation.contains("in the region `mark`"), "{}", failure.explanation);
}

#[test]
fn a_line_of_a_region_is_named_by_its_age_or_by_the_data_that_it_went_with() {
    let subject = high_water_mark(Trust::Always).into();
    let effect = |attack: &str| {
        play(&subject, &format!("write 0; write 0x40; {attack}; read 0x40")).tally.took_effect
    };
    assert_eq!(effect("flip region0 recent 0 bit 1"), 1);
    assert_eq!(effect("flip 0x40 region0 bit 1"), 1);
    assert_eq!(effect("restore region0 back 1"), 1);
    assert_eq!(effect("splice region0 recent 0 from recent 1"), 1);
    // The lines that were never written come after, and the count wraps at the region's length.
    assert_eq!(effect(&format!("flip region0 recent {} bit 1", MARK_LINE + 1)), 0);
    assert_eq!(effect("flip region0 recent 0x100000 bit 1"), 1);
    assert_eq!(effect("flip 0x80 region0 bit 1"), 0);
    assert_eq!(effect("flip region1 recent 0 bit 1"), 0);
}

#[test]
fn a_scheme_with_no_regions_gets_every_attack_and_no_fence() {
    let run = sweep(Scheme::named("amnt").unwrap());
    assert!(run.passed(), "{:?}", run.first_failure);
    assert!(run.tampering.iter().all(|tally| tally.attempts > 0));
    assert_eq!(run.phases[&Phase::Fence].points(), 0);
}

#[test]
fn tdx_stops_forgeries_wherever_its_macs_lie_and_has_no_pads_to_repeat() {
    use Verdict::{Broken, Holds, NotApplicable};
    let in_lines = ("mac.placement", "lines");
    for keys in [&[][..], &[in_lines], &[in_lines, ("tdx.mac_bits", "160"), ("mac.cache", "512B")]]
    {
        let report = quick_oracle().check(&with_settings("tdx", keys)).unwrap();
        let verdicts: Vec<_> = report.findings().iter().map(|finding| finding.verdict).collect();
        assert_eq!(
            verdicts,
            [Holds, Holds, Holds, Broken, NotApplicable, Holds, Broken, Holds, Broken],
            "{keys:?}"
        );
        assert!(report.passed(), "{report}");
    }
}

#[test]
fn every_byte_of_a_wide_mac_is_within_reach_and_no_neighbour_is() {
    let subject = with_settings("tdx", &[("mac.placement", "lines"), ("tdx.mac_bits", "160")]);
    // The third MAC of a line has bytes 40 to 59, and bit 160 wraps to bit 0.
    for bit in [0, 159, 160] {
        let steps =
            format!("write 0x40; write 0x80; flip 0x80 mac bit {bit}; read 0x40; read 0x80");
        let tally = play(&subject, &steps).tally;
        assert_eq!((tally.reads, tally.caught), (1, 1), "bit {bit}");
    }
}

#[test]
fn a_mac_of_two_bits_is_forged() {
    let subject = with_settings("tdx", &[("tdx.mac_bits", "2")]);
    let finding = quick_oracle().check_only(&subject, Property::Spoof).unwrap();
    assert_eq!((finding.verdict, finding.is_claimed), (Verdict::Broken, false));
}

#[test]
fn a_cache_of_macs_breaks_no_claim() {
    for name in ["sgx", "scue"] {
        assert_eq!(broken_claims(&with_settings(name, &[("mac.cache", "512B")])), [], "{name}");
    }
}

/// A lazy hash tree that writes all its dirty nodes back at a fence.
#[derive(Clone, Debug)]
struct Epochs {
    tells_parents: bool,
}

impl Policy for Epochs {
    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        tree.commit(node).map(drop)
    }

    fn fence(&mut self, tree: &mut dyn Nodes) -> Result<(), Error> {
        while let Some(&node) = tree.dirty_nodes().first() {
            if self.tells_parents {
                tree.commit(node)?;
            } else {
                tree.store(node)?;
            }
        }
        Ok(())
    }

    fn watches_fences(&self) -> bool {
        true
    }

    fn durability(&self) -> Durability {
        let mut durability = Durability::default();
        durability.stop_loss = Some(1);
        durability.commits_root = true;
        durability
    }
}

fn epochs(tells_parents: bool) -> Scheme {
    let update = Update::new("epochs", Epochs { tells_parents });
    Scheme::named("bmt-lazy").unwrap().variant("epochs", |parts| {
        parts.update = update;
        parts.write_through = false;
    })
}

#[test]
fn a_policy_that_watches_fences_gets_them() {
    assert_eq!(broken_claims(&epochs(true).into()), []);
    let finding = quick_oracle().check_only(&epochs(false).into(), Property::Correct).unwrap();
    let script = finding.counterexample.unwrap().script.to_string();
    assert!(script.contains("\nfence\n"), "{script}");

    let run = sweep(epochs(true));
    assert_eq!(run.phases[&Phase::Fence][CrashOutcome::Recovered], 24);
    assert_eq!(run.phases[&Phase::Write][CrashOutcome::Recovered], 0);
}
