//! `sealmem schemes`.

use sealmem::mee_core::Bounds;
use sealmem::replay::{Settings, Storage};
use sealmem::{Config, Family, Layout, Parts, Role, Scheme, Shape, Size, TagSite};
use serde_json::{Value, json};

use crate::cli::args::SchemesArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{Failure, Outcome, Status};
use crate::cli::output::{self, bullet, columns};
use crate::cli::recovery_text;

pub(crate) const YEAR_SECONDS: f64 = 365.25 * 86_400.0;

pub(crate) fn run(args: &SchemesArgs, catalogue: &Catalogue) -> Outcome {
    let named = args.name.as_deref().and_then(|name| catalogue.find(name));
    let chosen = named.map_or(catalogue.all(), std::slice::from_ref);
    if args.json {
        let schemes = chosen.iter().map(as_json).collect::<Result<Vec<_>, _>>()?;
        output::print_json(&json!({ "schema": 1, "schemes": schemes }))?;
    } else if let Some(scheme) = named {
        output::print(describe(scheme)?)?;
    } else {
        let list = columns(chosen.iter().map(|scheme| [scheme.name(), scheme.summary()]));
        output::print(list + "\n`sealmem schemes NAME` describes one.\n")?;
    }
    Ok(Status::Held)
}

fn on_its_machine(scheme: &Scheme) -> Result<(&'static str, Config, Layout), Failure> {
    let machine =
        if scheme.parts().is_some_and(|it| it.shape == Shape::Mee) { "sgx" } else { "ddr4" };
    let mut configs = Settings::new()
        .add_scheme(scheme.clone())
        .set("machine", machine)?
        .set("scheme", scheme.name())?
        .configs()?;
    let config = configs.remove(0);
    let layout = config.layout().map_err(Failure::trouble)?;
    Ok((machine, config, layout))
}

fn as_json(scheme: &Scheme) -> Result<Value, Failure> {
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
    let (machine, config, layout) = on_its_machine(scheme)?;
    Ok(json!({
        "name": scheme.name(),
        "summary": scheme.summary(),
        "source": scheme.source(),
        "claims": scheme.claims(),
        "departures": scheme.departures(),
        "mark": scheme.mark(),
        "weakness": scheme.weakness(),
        "machine": machine,
        "config": config,
        "storage": Storage::of(&config, &layout),
        "recovery": recovery_text::json(layout.recovery()),
        "bounds": bounds,
    }))
}

fn describe(scheme: &Scheme) -> Result<String, Failure> {
    let source = scheme.source().map(|source| format!("From {source}.\n")).unwrap_or_default();
    let (name, summary, claims) = (scheme.name(), scheme.summary(), scheme.claims().join(", "));
    let departures: String = scheme.departures().iter().map(|text| bullet(text)).collect();
    let (machine, config, layout) = on_its_machine(scheme)?;
    let heading = if scheme.source().is_some() {
        "Where it departs from the paper"
    } else {
        "What it leaves out"
    };
    let sections = [
        Some(format!("{name}: {summary}.\n{source}It claims: {claims}.\n")),
        scheme.weakness().map(bullet),
        scheme.parts().map(|parts| format!("Parts\n{}", describe_parts(parts, &layout))),
        describe_layout(machine, &config, &layout),
        scheme.bounds().map(|bounds| describe_bounds(&bounds)),
        (!departures.is_empty()).then(|| format!("{heading}\n{departures}")),
    ];
    Ok(sections.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

fn describe_parts(parts: &Parts, layout: &Layout) -> String {
    let site = match parts.tags {
        TagSite::SideBand => "in a side band",
        TagSite::Tree => "in leaves of the tree",
        _ => "in lines of their own",
    };
    let tree = match &parts.family {
        Family::Hashes(hash) => Some(format!("hashes: {}", hash.name())),
        Family::Counters(formats) => {
            let formats: Vec<_> = formats.iter().map(ToString::to_string).collect();
            Some(format!("counters: {}", formats.join(", then ")))
        }
        _ => None,
    };
    let caches = format!(
        "{}; leaves are written {}",
        if parts.has_cache_per_level { "one for each level" } else { "one for all levels" },
        if parts.write_through { "through" } else { "back" }
    );
    let of_tree = |text: &str| tree.as_ref().map(|_| text.to_owned());
    let rows = [
        ("counters", Some(parts.counters.to_string())),
        ("MACs", parts.mac.map(|mac| format!("{}, {site}", mac.name()))),
        ("tree", tree.clone()),
        ("policy", of_tree(parts.update.name())),
        ("caches", Some(caches)),
        ("recovery", Some(layout.recovery().map_or("none".to_owned(), |it| it.to_string()))),
        (
            "after a crash",
            layout
                .recovery()
                .filter(|recovery| !recovery.keeps_counters)
                .map(|_| "read-only, since it may have lost counters".to_owned()),
        ),
    ];
    columns(rows.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])))
}

fn describe_layout(machine: &str, config: &Config, layout: &Layout) -> Option<String> {
    let (geometry, storage) = (layout.geometry()?, Storage::of(config, layout));
    let row = |name: &str, address: u64, bytes, children: Option<u64>| {
        let children = children.map(|count| format!("{count} children each")).unwrap_or_default();
        [name.to_owned(), format!("{address:#011x}"), format!("{:#}", Size(bytes)), children]
    };
    let tags = layout.locate(0).into_iter().find(|place| place.role == Role::Mac);
    let mut rows = vec![row("data", 0, layout.data_bytes(), None)];
    rows.extend(tags.map(|place| row("tags", place.line.address(), storage.mac_bytes, None)));
    let (mut children, mut number) = (None, 0);
    for level in geometry.stored_levels() {
        let address = level.placement().line(0).address();
        rows.push(row(&layout.level_name(number), address, level.bytes(), children));
        (children, number) = (Some(level.siblings()), number + 1);
    }
    if storage.root_bytes > 0 {
        let (name, address) =
            (layout.level_name(number) + ", on chip", geometry.root().placement().line(0));
        rows.push(row(&name, address.address(), layout.root_bytes(), children));
    }
    Some(format!(
        "Layout on the machine {machine}: a {:#} region, with {:.1}% of metadata\n{}",
        Size(layout.region_bytes()),
        storage.overhead * 100.0,
        columns(rows)
    ))
}

fn describe_bounds(bounds: &Bounds) -> String {
    let (samples, tag_bits, counter_bits) =
        (bounds.max_samples(), bounds.tag_bits, bounds.counter_bits);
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
