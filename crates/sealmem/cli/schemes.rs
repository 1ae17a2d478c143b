//! `sealmem schemes`.

use sealmem::mee_core::Bounds;
use sealmem::replay::{Settings, Storage};
use sealmem::{Layout, Role, Scheme, Size};
use serde_json::{Value, json};

use crate::args::SchemesArgs;
use crate::failure::{Failure, Outcome, Status};
use crate::output::{self, bullet, columns};

/// The machine whose layout is shown.
const MACHINE: &str = "sgx";
const YEAR_SECONDS: f64 = 365.25 * 86_400.0;

pub(crate) fn run(args: &SchemesArgs) -> Outcome {
    let chosen = args.name.as_ref().map_or(Scheme::ALL, std::slice::from_ref);
    if args.json {
        let schemes = chosen.iter().map(as_json).collect::<Result<Vec<_>, _>>()?;
        output::print_json(&json!({ "schema": 1, "schemes": schemes }))?;
    } else if let Some(scheme) = &args.name {
        output::print(describe(scheme)?)?;
    } else {
        let list = columns(chosen.iter().map(|scheme| [scheme.name(), scheme.summary()]));
        output::print(list + "\n`sealmem schemes NAME` describes one.\n")?;
    }
    Ok(Status::Held)
}

fn layout(scheme: &Scheme) -> Result<Layout, Failure> {
    let configs =
        Settings::new().set("machine", MACHINE)?.set("scheme", scheme.name())?.configs()?;
    configs[0].layout().map_err(Failure::trouble)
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
    Ok(json!({
        "name": scheme.name(),
        "summary": scheme.summary(),
        "source": scheme.source(),
        "claims": scheme.claims(),
        "departures": scheme.departures(),
        "machine": MACHINE,
        "storage": Storage::of(&layout(scheme)?),
        "bounds": bounds,
    }))
}

fn describe(scheme: &Scheme) -> Result<String, Failure> {
    let source = scheme.source().map(|source| format!("From {source}.\n")).unwrap_or_default();
    let (name, summary, claims) = (scheme.name(), scheme.summary(), scheme.claims().join(", "));
    let departures: String = scheme.departures().iter().map(|text| bullet(text)).collect();
    let parts = [
        Some(format!("{name}: {summary}.\n{source}It claims: {claims}.\n")),
        describe_layout(&layout(scheme)?),
        scheme.bounds().map(|bounds| describe_bounds(&bounds)),
        (!departures.is_empty()).then(|| format!("Where it departs from the paper\n{departures}")),
    ];
    Ok(parts.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

fn describe_layout(layout: &Layout) -> Option<String> {
    let levels = layout.geometry()?.stored_levels();
    let row = |name: String, address: u64, bytes| {
        [name, format!("{address:#09x}"), format!("{:#}", Size(bytes))]
    };
    let metadata = layout.locate(0).into_iter().map(|place| {
        let (name, bytes) = match place.role {
            Role::Tree(level) => match levels.get(usize::from(level)) {
                Some(stored) => (layout.level_name(level), stored.bytes()),
                None => (layout.level_name(level) + ", on chip", layout.root_bytes()),
            },
            _ => ("tags".to_owned(), layout.mac_bytes()),
        };
        row(name, place.line.address(), bytes)
    });
    Some(format!(
        "Layout of a {:#} region, with {:.1}% of metadata\n{}",
        Size(layout.region_bytes()),
        Storage::of(layout).overhead * 100.0,
        columns([row("data".to_owned(), 0, layout.data_bytes())].into_iter().chain(metadata))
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
