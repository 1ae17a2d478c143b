//! Making a counterexample small: until no step can go, no two can, and none can be made simpler.

use sealmem_engine::Role;

use super::Counterexample;
use crate::execution::{self, Execution};
use crate::step::{Age, Data, Extent, RegionLine, Request, Roles, Step, Tamper};
use crate::test_config::TestConfig;
use crate::{Error, Property};

/// Pairs of steps are tried only once a run is this short.
const MOST_FOR_PAIRS: usize = 24;
/// Shrinking ends after this much [work](Execution::work), and as much again as so many plays of the cheapest run. Only
/// one that needs hundreds of steps gets there.
const WORK: u64 = 200_000;
const PLAYS: u64 = 40;

/// Shrinks each of `runs`, which all break `property`, and gives the shortest result. The caller
/// lists the cheapest run first.
pub(crate) fn counterexample<'a>(
    runs: impl IntoIterator<Item = (&'a TestConfig, &'a [Step])>,
    property: Property,
    eavesdrops: bool,
) -> Result<Option<Counterexample>, Error> {
    let mut runs = runs.into_iter().peekable();
    let mut work_left = WORK;
    if let Some((config, steps)) = runs.peek() {
        let mut cheapest = Execution::new(&config.harness, eavesdrops)?;
        cheapest.ends_at = Some(property);
        work_left += PLAYS * cheapest.run(steps).work();
    }
    let mut shrunk = Vec::new();
    for (config, steps) in runs {
        let steps = steps.to_vec();
        let mut shrinker =
            Shrinker { config, property, eavesdrops, steps, work_left: &mut work_left };
        loop {
            let has_dropped = shrinker.drop_stretches()?;
            let has_simplified = shrinker.simplify()?;
            // Pairs cost the most, so they are tried only when nothing else helps.
            if !has_dropped && !has_simplified && !shrinker.drop_a_pair()? {
                break;
            }
        }
        shrunk.push((config, shrinker.steps));
    }
    let size =
        |steps: &[Step]| (steps.len(), steps.iter().map(|step| step.lines_served()).sum::<u64>());
    let Some((config, steps)) = shrunk.into_iter().min_by_key(|(_, steps)| size(steps)) else {
        return Ok(None);
    };

    // The script asks for an eavesdropper only if it must.
    let mut script = config.script(steps);
    let mut harness = config.harness.clone();
    harness.setup.eavesdrops = false;
    let mut story = execution::play_and_narrate(&harness, &script.steps)?;
    if !story.broken.contains(&property) {
        script.setup.eavesdrops = true;
        story = execution::play_and_narrate(&config.harness, &script.steps)?;
    }
    Ok(Some(Counterexample { script, story }))
}

struct Shrinker<'a> {
    config: &'a TestConfig,
    property: Property,
    eavesdrops: bool,
    steps: Vec<Step>,
    work_left: &'a mut u64,
}

/// Each method says whether it made the steps smaller.
impl Shrinker<'_> {
    /// Takes `candidate` if it still breaks the property.
    fn try_out(&mut self, mut candidate: Vec<Step>) -> Result<bool, Error> {
        if *self.work_left == 0 {
            return Ok(false);
        }
        let mut execution = Execution::new(&self.config.harness, self.eavesdrops)?;
        execution.ends_at = Some(self.property);
        let is_broken = execution.run(&candidate).broken().contains(&self.property);
        *self.work_left = self.work_left.saturating_sub(execution.work());
        if is_broken {
            candidate.truncate(execution.steps());
            self.steps = candidate;
        }
        Ok(is_broken)
    }

    /// Removes stretches of steps, from half of the run down to single steps.
    fn drop_stretches(&mut self) -> Result<bool, Error> {
        let before = self.steps.len();
        let mut width = before.next_power_of_two() / 2;
        while width > 0 && *self.work_left > 0 {
            let mut start = 0;
            while start < self.steps.len() {
                let end = self.steps.len().min(start + width);
                if !self.try_out([&self.steps[..start], &self.steps[end..]].concat())? {
                    start = end;
                }
            }
            width /= 2;
        }
        Ok(self.steps.len() < before)
    }

    fn simplify(&mut self) -> Result<bool, Error> {
        let mut has_shrunk = false;
        let mut place = 0;
        'places: while let Some(step) = self.steps.get(place).filter(|_| *self.work_left > 0) {
            for step in simpler(*step) {
                if self
                    .try_out([&self.steps[..place], &[step], &self.steps[place + 1..]].concat())?
                {
                    has_shrunk = true;
                    continue 'places;
                }
            }
            place += 1;
        }
        Ok(has_shrunk)
    }

    fn drop_a_pair(&mut self) -> Result<bool, Error> {
        let count = if self.steps.len() <= MOST_FOR_PAIRS { self.steps.len() } else { 0 };
        for (first, second) in
            (0..count).flat_map(|second| (0..second).map(move |first| (first, second)))
        {
            let steps = &self.steps;
            if self.try_out(
                [&steps[..first], &steps[first + 1..second], &steps[second + 1..]].concat(),
            )? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn simpler(step: Step) -> Vec<Step> {
    let fewer = |after: u32| [None].into_iter().chain(smaller(after).map(Some));
    match step {
        Step::Read(request) => plainer(request).map(Step::Read).collect(),
        Step::Write { request, times, data } => {
            let shorter =
                smaller(times - 1).map(|more| Step::Write { request, times: more + 1, data });
            let plain = plainer(request).map(|request| Step::Write { request, times, data });
            let usual =
                (data != Data::New).then_some(Step::Write { request, times, data: Data::New });
            [Step::Read(request)].into_iter().chain(shorter).chain(plain).chain(usual).collect()
        }
        Step::Crash { after: Some(changes) } => {
            fewer(changes).map(|after| Step::Crash { after }).collect()
        }
        Step::Tamper { tamper, after } => {
            let sooner =
                after.into_iter().flat_map(fewer).map(|after| Step::Tamper { tamper, after });
            sooner
                .chain(gentler(tamper).into_iter().map(|tamper| Step::Tamper { tamper, after }))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn plainer(request: Request) -> impl Iterator<Item = Request> {
    let alone = Request { is_batched: false, ..request };
    let lines = [request.first_line(), request.last_line()].map(Request::whole);
    lines.into_iter().chain([alone]).filter(move |other| *other != request)
}

fn gentler(tamper: Tamper) -> Vec<Tamper> {
    match tamper {
        Tamper::Flip { line, roles, bit } => {
            smaller(bit).map(|bit| Tamper::Flip { line, roles, bit }).collect()
        }
        Tamper::Splice { line, roles, from } => {
            fewer_roles(roles).map(|roles| Tamper::Splice { line, roles, from }).collect()
        }
        Tamper::Advance { line, level, times } => {
            smaller(times).map(|times| Tamper::Advance { line, level, times }).collect()
        }
        Tamper::FlipRegion { target, bit } => {
            let lower_bits = smaller(bit).map(|bit| Tamper::FlipRegion { target, bit });
            lower_bits
                .chain(newer(target).map(|target| Tamper::FlipRegion { target, bit }))
                .collect()
        }
        Tamper::SpliceRegion { target, from } => {
            let sources = smaller(from).map(|from| Tamper::SpliceRegion { target, from });
            sources
                .chain(newer(target).map(|target| Tamper::SpliceRegion { target, from }))
                .collect()
        }
        Tamper::Restore { extent, age } => {
            let extents = match extent {
                Extent::Path { line, roles } => {
                    fewer_roles(roles).map(|roles| Extent::Path { line, roles }).collect()
                }
                Extent::Subtree { line, level } => {
                    vec![Extent::Path { line, roles: Roles::of(Role::Tree(level)).and_below() }]
                }
                Extent::Region(region) => {
                    vec![Extent::RegionLine(RegionLine { region, recent: 0 })]
                }
                Extent::RegionLine(target) => newer(target).map(Extent::RegionLine).collect(),
                Extent::Word { line, roles, .. } => vec![Extent::Path { line, roles }],
                Extent::Everything => Vec::new(),
            };
            // These ages are simpler, since they need no snapshot.
            let ages: &[_] = match age {
                Age::Blank | Age::Back(0 | 1) => &[],
                _ => &[Age::Back(1), Age::Blank],
            };
            let other_ages = ages.iter().map(|&age| Tamper::Restore { extent, age });
            extents
                .into_iter()
                .map(|extent| Tamper::Restore { extent, age })
                .chain(other_ages)
                .collect()
        }
    }
}

fn fewer_roles(roles: Roles) -> impl Iterator<Item = Roles> {
    roles.each().map(move |role| roles.without(role)).filter(|rest| !rest.is_empty())
}

fn newer(target: RegionLine) -> impl Iterator<Item = RegionLine> {
    smaller(target.recent).map(move |recent| RegionLine { recent, ..target })
}

/// 0, and then ever nearer to `number`, so that a threshold is found by halving.
fn smaller(number: u32) -> impl Iterator<Item = u32> {
    let distances = std::iter::successors(Some(number), |distance| Some(distance / 2));
    distances.take_while(|distance| *distance > 0).map(move |distance| number - distance)
}
