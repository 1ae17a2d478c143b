//! The scoreboard of a design that may serve concurrent requests in any order.

use std::collections::BTreeMap;

use sealmem_engine::{LINE_BYTES, Line, LineAddr};

use super::{Expected, Ignored, Scoreboard};
use crate::orders::{Access, Content, Orders};
use crate::value::Field;
use crate::{Error, Model, Record, StepOutcome, Value};

impl Scoreboard {
    /// Lets requests that are in flight together take effect in any order, unless they share an id and a line. A read may then give the
    /// data of any such order, but later answers must agree with it. Outcomes must still be the model's.
    ///
    /// From now on `model` keeps its requests, for [`follow_order`](Self::follow_order).
    ///
    /// # Errors
    /// If `model` has made a step since it was new, or was reset under another scoreboard that accepts any order.
    pub fn accept_any_order(&mut self, model: &mut Model) -> Result<(), Error> {
        model.keep_history()?;
        self.orders = Some(BTreeMap::new());
        Ok(())
    }

    /// Where the design's memory shows that another write came last, and that order was legal, makes `model` agree. Call it
    /// after a flush, before memory and the root are checked. To change its order, the model serves all its requests again.
    ///
    /// # Errors
    /// As for [`check_flushed`](Self::check_flushed), but a line that differs is left for that to report.
    pub fn follow_order(&mut self, model: &mut Model) -> Result<(), Error> {
        model.require_flushed()?;
        self.check_answered()?;
        let Some(all_orders) = &mut self.orders else { return Ok(()) };
        let is_stored_alike =
            |model: &Model, line: &LineAddr| self.lines.get(line) == Some(model.store().get(*line));
        // The lines that the model does not have as the design does, with what else each may hold.
        let mut open = BTreeMap::new();
        let mut chosen = BTreeMap::new();
        for (line, orders) in all_orders.iter_mut() {
            let contents = orders.contents();
            if is_stored_alike(model, line) && contents.contains(&orders.in_model) {
                *orders = Orders::new(orders.in_model);
            } else if contents != [orders.in_model] {
                let contents = Vec::from_iter(contents.into_iter().flatten().map(Line::from));
                // If none of them is stored, the line must be reported as unlike a legal one.
                chosen.extend(contents.first().map(|first| (*line, *first)));
                open.insert(*line, contents);
            }
        }
        if chosen.is_empty() {
            return Ok(());
        }

        // Only the model knows what a content looks like in memory. Lines are independent, so each trial tries one for each.
        while !open.is_empty() {
            let next =
                |(line, contents): (&LineAddr, &mut Vec<Line>)| Some((*line, contents.pop()?));
            let tried = BTreeMap::from_iter(open.iter_mut().filter_map(next));
            let trial = model.with_last_writes(&tried)?;
            chosen.extend(tried.into_iter().filter(|(line, _)| is_stored_alike(&trial, line)));
            open.retain(|line, contents| !contents.is_empty() && !is_stored_alike(&trial, line));
        }
        *model = model.with_last_writes(&chosen)?;
        for (line, content) in chosen {
            all_orders.insert(line, Orders::new(Some(*content.as_bytes())));
        }
        Ok(())
    }

    /// Notes the request of `record` among those of its line, and says whether it did.
    pub(super) fn add_to_orders(&mut self, id: u64, record: &Record) -> bool {
        let fields = record.fields();
        let request = fields.name("request").unwrap_or_default();
        let is_blank = self.is_blank(record);
        let (Some(all_orders), Some(address)) = (&mut self.orders, fields.address()) else {
            return false;
        };
        let written = match request {
            Some("advance") => record.response(),
            _ => fields.bytes("data_bytes").unwrap_or_default(),
        };
        let Some(data) = written.or(record.response()) else { return false };
        if record.outcome() != StepOutcome::Ok
            || !matches!(request, Some("read" | "write" | "verify" | "update" | "advance"))
        {
            return false;
        }
        let start = address as usize % LINE_BYTES;
        let bytes = start..start + data.len();
        let orders =
            all_orders.entry(LineAddr::containing(address)).or_insert_with(|| Orders::new(None));
        if written.is_none() && orders.is_quiet() {
            // Something other than a write may have changed it, such as a crash or an attack.
            let mut content = orders.in_model.unwrap_or([0; LINE_BYTES]);
            let is_news = content[bytes.clone()] != *data || orders.in_model.is_some() == is_blank;
            if is_news {
                content[bytes.clone()].copy_from_slice(data);
                *orders = Orders::new(Some(content).filter(|_| !is_blank));
            }
        }
        orders.accept(Access {
            number: record.number(),
            id,
            bytes,
            written: written.map(<[u8]>::to_vec),
        });
        true
    }

    pub(super) fn check_in_any_order(
        &mut self,
        expected: &Expected,
        outcome: StepOutcome,
        data: &[u8],
    ) -> Result<(), Error> {
        let address = expected.address.unwrap_or_default();
        let line = LineAddr::containing(address);
        let Some(orders) = self.orders.as_mut().and_then(|all| all.get_mut(&line)) else {
            return expected.check(outcome, data);
        };
        let response = expected.response.as_deref().filter(|_| outcome == expected.outcome);
        if let Some(response) = response.filter(|response| response.len() != data.len()) {
            return Err(Error::length("response_bytes", response, data));
        }
        if expected.is_advance {
            orders.answer(expected.record, |_| true)?;
            return expected.check(outcome, data);
        }
        let start = address as usize % LINE_BYTES;
        let ignores_blank = self.ignored.contains(&Ignored::BlankReads);
        let fits = |found: &Content| match found {
            _ if response.is_none() => true,
            Some(content) => content[start..].starts_with(data),
            None => ignores_blank || data.iter().all(|byte| *byte == 0),
        };
        let is_legal = orders.answer(expected.record, fits)?;
        if outcome != expected.outcome {
            Err(expected.outcome_mismatch(Value::Name(outcome.name())))
        } else if is_legal {
            Ok(())
        } else {
            // The model's own answer may be among the illegal ones, so the mismatch gives what the line may hold.
            let legal = orders.contents().first().copied().flatten().unwrap_or([0; LINE_BYTES]);
            let values = [&legal[start..][..data.len()], data].map(Field::into_value);
            Err(expected.mismatch("response_bytes", values))
        }
    }
}
