//! `sealmem schemes`.

use sealmem::mee_core::Bounds;
use sealmem::replay::{Changes, Storage};
use sealmem::{
    Config, Family, LINE_BYTES, Layout, Manifest, OwnRegion, Role, Scheme, Shape, Size, TagSite,
};
use serde_json::{Value, json};

use crate::cli::args::SchemesArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::output::{self, bullet, columns};
use crate::cli::{recovery_text, setup};

pub(crate) const YEAR_SECONDS: f64 = 365.25 * 86_400.0;

/// A scheme as the settings make it, on a machine.
struct Resolved {
    machine: &'static str,
    config: Config,
    layout: Layout,
    changes: Changes,
}

pub(crate) fn run(args: &SchemesArgs, catalogue: &Catalogue) -> CommandResult {
    let named = [args.name.clone().unwrap_or_else(|| "all".to_owned())];
    let mut settings = catalogue.settings();
    setup::apply(&mut settings, &args.settings, &named, &[])?;
    let chosen = settings.schemes().iter().map(|scheme| resolve(scheme, args, catalogue));
    let chosen = chosen.collect::<Result<Vec<_>, _>>()?;

    if args.json {
        output::print_json(
            &json!({ "schema": 1, "schemes": Vec::from_iter(chosen.iter().map(as_json)) }),
        )?;
    } else if args.name.is_some() {
        output::print(Vec::from_iter(chosen.iter().map(describe)).join("\n"))?;
    } else {
        output::print(list(catalogue))?;
    }
    Ok(Status::Passed)
}

fn list(catalogue: &Catalogue) -> String {
    let mut rows = Vec::new();
    for (purpose, schemes) in catalogue.groups() {
        rows.push([format!("{}:", purpose.name()), purpose.summary().to_owned()]);
        let row = |scheme: &Scheme| [format!("  {}", scheme.name()), scheme.summary().to_owned()];
        rows.extend(schemes.into_iter().map(row));
        rows.push(Default::default());
    }
    columns(rows)
        + "`sealmem schemes NAME` describes one. A group's name stands for its schemes, here and after --scheme.\n"
}

/// Applies the settings to `scheme`. One with the MEE's shape is put on the MEE's machine, unless
/// the settings name another.
fn resolve(
    scheme: &Scheme,
    args: &SchemesArgs,
    catalogue: &Catalogue,
) -> Result<Resolved, Failure> {
    let mut settings = catalogue.settings();
    if scheme.parts().is_some_and(|parts| parts.shape == Shape::Mee) {
        settings.set("machine", "sgx")?;
    }
    setup::read(&mut settings, &args.settings, &[], &[])?;
    let config = settings.config(scheme)?;
    Ok(Resolved {
        machine: settings.machine().name(),
        layout: config.layout().map_err(Failure::trouble)?,
        changes: settings.memory().changes_to(scheme),
        config,
    })
}

fn as_json(Resolved { machine, config, layout, changes }: &Resolved) -> Value {
    let scheme = &config.scheme;
    let manifest = layout.manifest();
    let bounds = scheme.bounds().map(|bounds| {
        let samples = bounds.max_samples();
        json!({
            "tag_bits": bounds.tag_bits,
            "counter_bits": bounds.counter_bits,
            "max_samples": samples,
            "distinguishing_advantage": bounds.distinguishing_advantage(samples),
            "forgery_probability": bounds.forgery_probability(samples),
            "writes_per_second": bounds.writes_per_second(),
            "exhaustion_seconds": bounds.exhaustion_seconds(),
            "forgery_seconds": bounds.forgery_seconds(),
        })
    });
    let regions = manifest.regions.iter().map(|region| {
        json!({ "name": region.name, "address": address_of(region), "bytes": bytes_of(region) })
    });
    let registers = manifest
        .registers
        .iter()
        .map(|own| json!({ "name": own.name, "bytes": own.register.bytes() }));
    json!({
        "name": scheme.name(),
        "group": scheme.purpose().name(),
        "summary": scheme.summary(),
        "source": scheme.source(),
        "claims": manifest.claims,
        "departures": scheme.departures(),
        "mark": scheme.mark(),
        "weakness": scheme.weakness(),
        "machine": machine,
        "config": config,
        "storage": Storage::of(config, layout),
        "recovery": recovery_text::json(layout.recovery().cloned()),
        "bounds": bounds,
        "changes": changes,
        "parameters": manifest.parameters,
        "stats": manifest.stats,
        "regions": Vec::from_iter(regions),
        "registers": Vec::from_iter(registers),
    })
}

fn describe(resolved: &Resolved) -> String {
    let Resolved { config: Config { scheme, .. }, layout, changes, .. } = resolved;
    let source = scheme.source().map(|source| format!("From {source}.\n")).unwrap_or_default();
    let claims: Vec<_> = layout.manifest().claims.iter().map(|claim| claim.name()).collect();
    let mut opening = format!("{}: {}.\n{source}", scheme.name(), scheme.summary());
    if !changes.is_empty() {
        opening += &format!("Changed: {}.\n", output::assignments(changes));
    }
    let claims = if claims.is_empty() { "nothing".to_owned() } else { claims.join(", ") };
    let departures: String = scheme.departures().iter().map(|text| bullet(text)).collect();
    let heading = if scheme.source().is_some() {
        "Where it departs from its source"
    } else {
        "What it leaves out"
    };
    let sections = [
        Some(format!("{opening}It claims: {claims}.\n")),
        scheme.weakness().map(bullet),
        layout.is_protected().then(|| format!("Parts\n{}", describe_parts(scheme, layout))),
        describe_parameters(layout.manifest()),
        layout.is_protected().then(|| describe_layout(resolved)),
        scheme.bounds().map(|bounds| describe_bounds(&bounds)),
        (!departures.is_empty()).then(|| format!("{heading}\n{departures}")),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn describe_parts(scheme: &Scheme, layout: &Layout) -> String {
    let manifest = layout.manifest();
    let parts = scheme.parts();
    let macs = layout.macs().map(|macs| {
        let site = match macs.site() {
            TagSite::SideBand => "in a side band",
            TagSite::Tree => "in leaves of the tree",
            _ => "in lines of their own",
        };
        match parts.and_then(|parts| parts.mac).filter(|_| !macs.is_own()) {
            Some(mac) => format!("{}, {site}", mac.name()),
            None => format!("its own, of {} bits, {site}", macs.bits()),
        }
    });
    let tree = parts.and_then(|parts| match &parts.family {
        Family::Hashes(hash) => Some(format!("hashes: {}", hash.name())),
        Family::Counters(formats) => {
            let formats: Vec<_> = formats.iter().map(ToString::to_string).collect();
            Some(format!("counters: {}", formats.join(", then ")))
        }
        _ => None,
    });
    let caches = parts.map(|parts| {
        format!(
            "{}; leaves are written {}",
            if parts.has_cache_per_level { "one for each level" } else { "one for all levels" },
            if parts.write_through { "through" } else { "back" }
        )
    });
    let listed = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let sized = |name: &str, bytes: u64| format!("{name} ({:#})", Size(bytes));
    let registers =
        manifest.registers.iter().map(|own| sized(own.name, own.register.bytes().into()));
    let is_read_only = layout.recovery().is_some_and(|recovery| !recovery.keeps_counters);
    let rows = [
        ("data path", manifest.has_own_protection().then(|| "its own".to_owned())),
        ("counters", parts.map(|parts| parts.counters.to_string())),
        ("MACs", macs),
        ("tree", tree),
        (
            "policy",
            parts.filter(|parts| parts.has_tree()).map(|parts| parts.update.name().to_owned()),
        ),
        ("caches", caches),
        ("registers", listed(registers.collect())),
        (
            "volatile state",
            listed(manifest.sram.iter().map(|(name, bytes)| sized(name, *bytes)).collect()),
        ),
        ("statistics", listed(manifest.stats.iter().map(ToString::to_string).collect())),
        ("recovery", Some(layout.recovery().map_or("none".to_owned(), ToString::to_string))),
        (
            "after a crash",
            is_read_only.then(|| "read-only, since it may have lost counters".to_owned()),
        ),
    ];
    columns(rows.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])))
}

fn describe_parameters(manifest: &Manifest) -> Option<String> {
    let rows = manifest.parameters.iter().map(|parameter| {
        [parameter.key.to_owned(), parameter.value.to_string(), parameter.meaning.to_owned()]
    });
    (!manifest.parameters.is_empty()).then(|| format!("Its own settings\n{}", columns(rows)))
}

fn describe_layout(Resolved { machine, config, layout, .. }: &Resolved) -> String {
    let storage = Storage::of(config, layout);
    let row = |name: &str, address: u64, bytes, children: Option<u64>| {
        let children = children.map(|count| format!("{count} children each")).unwrap_or_default();
        [name.to_owned(), format!("{address:#011x}"), format!("{:#}", Size(bytes)), children]
    };
    let tags = layout.locate(config.base).into_iter().find(|place| place.role == Role::Mac);
    let mut rows = vec![row("data", config.base, layout.data_bytes(), None)];
    rows.extend(tags.map(|place| row("tags", place.line.address(), storage.mac_bytes, None)));
    if let Some(geometry) = layout.geometry() {
        let mut children = None;
        for (number, level) in (0..).zip(geometry.stored_levels()) {
            let address = level.placement().line(0).address();
            rows.push(row(&layout.level_name(number), address, level.bytes(), children));
            children = Some(level.siblings());
        }
        if storage.root_bytes > 0 {
            let name = layout.level_name(geometry.root_level()) + ", on chip";
            let address = geometry.root().placement().line(0).address();
            rows.push(row(&name, address, layout.root_bytes(), children));
        }
    }
    let regions = layout.manifest().regions.iter();
    rows.extend(regions.map(|region| row(region.name, address_of(region), bytes_of(region), None)));
    format!(
        "Layout on the machine {machine}: a {:#} region, with {:.1}% of metadata\n{}",
        Size(layout.region_bytes()),
        storage.overhead * 100.0,
        columns(rows)
    )
}

fn address_of(region: &OwnRegion) -> u64 {
    region.lines.start * LINE_BYTES as u64
}

fn bytes_of(region: &OwnRegion) -> u64 {
    (region.lines.end - region.lines.start) * LINE_BYTES as u64
}

fn describe_bounds(bounds: &Bounds) -> String {
    let samples = bounds.max_samples();
    let tag_bits = bounds.tag_bits;
    let counter_bits = bounds.counter_bits;
    let power = |value: f64| format!("2^{}", (value.log2() * 1e5).round() / 1e5);
    let lines = [
        format!(
            "Confidentiality (proposition 1): after q lines the advantage is at most q^2 / 2^125, \
             which is {} at q = {}.",
            power(bounds.distinguishing_advantage(samples)),
            power(samples)
        ),
        format!(
            "Forgery (proposition 2): after q tags one succeeds with a chance of at most \
             2^-{tag_bits} (1 + q^2 / 2^128), which is {} at that q.",
            power(bounds.forgery_probability(samples))
        ),
        format!(
            "Exhausting a counter (section 6) takes {:.1} years at {:.0} million writes a second.",
            bounds.exhaustion_seconds() / YEAR_SECONDS,
            bounds.writes_per_second() / 1e6
        ),
        format!(
            "Guessing a tag (section 6) takes {:.1} million years, since each wrong guess locks the \
             memory and a reset takes {} ms.",
            bounds.forgery_seconds() / YEAR_SECONDS / 1e6,
            bounds.reset_seconds * 1e3
        ),
    ];
    format!(
        "Security bounds for {tag_bits}-bit tags and {counter_bits}-bit counters, beyond any \
         weakness of AES\n{}",
        lines.map(|line| bullet(&line)).concat()
    )
}
