//! Where the searches play: small set-ups, and the few addresses that matter in each.

use sealmem_engine::{LineAddr, Role};

use crate::machine::Rig;
use crate::script::Script;
use crate::setup::Setup;
use crate::step::{Age, Roles, Step, Tamper};
use crate::subject::Design;
use crate::{Error, Place, Subject, Wire};

/// A set-up, and what the subject's own layout shows of it.
#[derive(Clone)]
pub(crate) struct Stage {
    pub(crate) rig: Rig,
    name: String,
    /// Line 0; the nearest line that parts from it at each level; and the last two.
    pub(crate) lines: Vec<LineAddr>,
    /// The nearest line under another leaf.
    pub(crate) neighbour: LineAddr,
    /// All that protect a line.
    pub(crate) roles: Roles,
}

impl Stage {
    /// The first is the smallest. A set-up that the subject does not fit is left out.
    pub(crate) fn all(subject: &Subject, seed: u64) -> Result<Vec<Self>, Error> {
        let setup = |size_bytes, (cache_bytes, cache_ways), minor_bits, queue_entries, deferred| {
            Setup { size_bytes, cache_bytes, cache_ways, minor_bits, queue_entries, deferred, seed }
        };
        let setups = [
            setup(2 << 20, (256, 4), Some(2), Some(1), None),
            setup(2 << 20, (512, 2), Some(3), Some(4), Some(2)),
            // Its last node on each level is partly filled.
            setup((1 << 20) + 4096, (64, 1), Some(3), Some(0), Some(0)),
            setup(2 << 20, (1024, 8), None, None, None),
        ];
        let count = if matches!(subject.design, Design::Scheme(_)) { setups.len() } else { 1 };
        let (fit, unfit): (Vec<_>, _) =
            setups[..count].iter().map(|it| Self::new(subject, it)).partition(Result::is_ok);
        if fit.is_empty() { unfit } else { fit }.into_iter().collect()
    }

    fn new(subject: &Subject, setup: &Setup) -> Result<Self, Error> {
        let rig = Rig::new(subject, setup)?;
        let (machine, first) = (rig.start(&Wire::default())?, LineAddr::default());
        let own = machine.locate(first);
        let apart = |line: &LineAddr| -> Vec<Role> {
            let is_shared =
                |place: &&Place| machine.locate(*line).iter().any(|it| it.line == place.line);
            own.iter().filter(|place| !is_shared(place)).map(|place| place.role).collect()
        };
        let powers = (0..u64::BITS).map(|bit| 1 << bit).take_while(|number| *number < rig.lines);
        let mut lines: Vec<_> = [0].into_iter().chain(powers).map(LineAddr::from_number).collect();
        lines.dedup_by_key(|line| apart(line).len());
        let neighbour = lines.iter().find(|line| apart(line).contains(&Role::Tree(0)));
        let neighbour = neighbour.or(lines.last()).copied().unwrap_or(first);
        lines.extend([2, 1].map(|back| LineAddr::from_number(rig.lines.saturating_sub(back))));
        let roles = Roles(own.iter().fold(0, |roles, place| roles | Roles::of(place.role).0));
        Ok(Self { rig, name: subject.name().to_owned(), lines, neighbour, roles })
    }

    /// The data; then with its MAC; and so on up to the whole path.
    pub(crate) fn paths(&self) -> impl Iterator<Item = Roles> + use<> {
        let all = self.roles;
        all.each().map(move |role| Roles(all.0 & role.and_below().0))
    }

    /// A snapshot that was never taken is of the blank start, and the script says so.
    pub(crate) fn script(&self, mut steps: Vec<Step>) -> Script {
        let mut taken = Vec::new();
        for step in &mut steps {
            match step {
                Step::Snapshot(number) => taken.push(Age::Snapshot(*number)),
                Step::Tamper {
                    tamper: Tamper::Restore { age: age @ Age::Snapshot(_), .. },
                    ..
                } if !taken.contains(age) => *age = Age::Blank,
                _ => {}
            }
        }
        Script { scheme: Some(self.name.clone()), setup: self.rig.setup.clone(), steps }
    }
}
