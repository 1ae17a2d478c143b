//! Drawing attacks. Nothing here knows any scheme.

use sealmem_engine::{LINE_BYTES, LineAddr, Role};

use crate::Property;
use crate::rng::SeededRng;
use crate::step::{Age, Extent, RegionLine, Roles, Tamper};

/// What there is to attack in one subject.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Targets {
    /// The roles that protect a line, and the scheme's own regions.
    pub(crate) roles: Roles,
    /// Whether an attack may take in whole subtrees, which cost as much as they hold.
    pub(crate) is_small: bool,
}

impl Targets {
    /// The sets of roles to attack together: the data, the data and its MAC, and so on up to the
    /// whole path. If the scheme has regions, each set comes again with them added.
    pub(crate) fn paths(self) -> Vec<Roles> {
        let path = self.roles.without_regions();
        let regions = self.roles.without(path);
        let prefixes = path.each().map(move |role| Roles(path.0 & role.and_below().0));
        let with_regions = prefixes.clone().map(move |prefix| Roles(prefix.0 | regions.0));
        prefixes.chain(with_regions.filter(move |_| !regions.is_empty())).collect()
    }

    /// An attack of `kind` on `line`, in one or two moves. A splice takes from `other`, and a replay may go back to
    /// `snapshot`.
    pub(crate) fn draw(
        self,
        rng: &mut SeededRng,
        kind: Property,
        [line, other]: [LineAddr; 2],
        snapshot: u32,
    ) -> Vec<Tamper> {
        let back = Age::Back(rng.log_uniform(300) as u32);
        let ages = [(8, Age::Snapshot(snapshot)), (5, Age::Back(1)), (3, Age::Blank), (1, back)];
        let age = rng.weighted(&ages);
        let regions = self.roles.regions();
        if regions > 0 && rng.chance(35) {
            let region = rng.below(regions.into()) as u8;
            let mut moves = vec![on_region(rng, kind, region, age)];
            // A region may hold what vouches for the line.
            if kind == Property::Replay && rng.chance(50) {
                moves.extend(self.replay(rng, line, age));
            }
            return moves;
        }
        match kind {
            Property::Spoof => self.spoof(rng, line),
            Property::Splice => {
                vec![Tamper::Splice { line, roles: self.some_roles(rng), from: other }]
            }
            _ => self.replay(rng, line, age),
        }
    }

    fn spoof(self, rng: &mut SeededRng, line: LineAddr) -> Vec<Tamper> {
        let roles = if rng.chance(30) { Roles::of(Role::Data) } else { self.one_role(rng) };
        let bit = any_bit(rng);
        let flip = |bit| Tamper::Flip { line, roles, bit };
        match rng.below(10) {
            // A checksum that adds or XORs words misses the same bit in two.
            0 => vec![flip(bit), flip(bit + 64 * rng.log_uniform(7) as u32)],
            1 => {
                let level = rng.log_uniform(self.roles.levels().into()) as u8 - 1;
                vec![Tamper::Advance { line, level, times: rng.log_uniform(4) as u32 }]
            }
            _ => vec![flip(bit)],
        }
    }

    fn replay(self, rng: &mut SeededRng, line: LineAddr, age: Age) -> Vec<Tamper> {
        let restore = |extent| Tamper::Restore { extent, age };
        let levels = if self.is_small { self.roles.levels() } else { 1 };
        match rng.below(20) {
            0 if self.is_small => vec![restore(Extent::Everything)],
            1..=4 => {
                vec![restore(Extent::Subtree { line, level: rng.below(levels.into()) as u8 })]
            }
            // One word of a node, which its tag may not cover, with all that is beneath it.
            5 => {
                let roles = self.one_role(rng);
                let beneath = Roles(self.roles.0 & roles.and_below().0).without(roles);
                let word = Extent::Word { line, roles, word: rng.below(8) as u8 };
                let path = (!beneath.is_empty()).then_some(Extent::Path { line, roles: beneath });
                path.into_iter().chain([word]).map(restore).collect()
            }
            _ => vec![restore(Extent::Path { line, roles: self.some_roles(rng) })],
        }
    }

    fn one_role(self, rng: &mut SeededRng) -> Roles {
        rng.pick(&self.roles.each().collect::<Vec<_>>())
    }

    fn some_roles(self, rng: &mut SeededRng) -> Roles {
        match rng.below(10) {
            0..=6 => rng.pick(&self.paths()),
            7 | 8 => self.one_role(rng),
            _ => self.roles.subset(rng.any()),
        }
    }
}

/// Draws an attack on one of the scheme's own regions, mostly on the lines that were written last.
fn on_region(rng: &mut SeededRng, kind: Property, region: u8, age: Age) -> Tamper {
    let mut recent = || {
        let most = if rng.chance(75) { 4 } else { 256 };
        rng.log_uniform(most) as u32 - 1
    };
    let target = RegionLine { region, recent: recent() };
    match kind {
        Property::Splice => Tamper::SpliceRegion { target, from: recent() },
        Property::Spoof => Tamper::FlipRegion { target, bit: any_bit(rng) },
        _ if rng.chance(50) => Tamper::Restore { extent: Extent::Region(region), age },
        _ => Tamper::Restore { extent: Extent::RegionLine(target), age },
    }
}

/// Draws a bit to flip. It favours the low bits of a word, which are the likeliest to be in use.
fn any_bit(rng: &mut SeededRng) -> u32 {
    let bit = match rng.below(3) {
        0 => 64 * (rng.log_uniform(8) - 1) + rng.log_uniform(8) - 1,
        _ => rng.below(16 * LINE_BYTES as u64),
    };
    bit as u32
}
