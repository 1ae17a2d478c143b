//! A grid of verdicts.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use crate::groups::headings;
use crate::palette::blend;
use crate::symbol::Shape;
use crate::text::{self, EM, label, width_of};
use crate::{Error, Tone, Width, sheet};

const ROW: i32 = EM as i32 * 3 / 2;

/// A grid of coloured words. It takes a page's width, or more if its words need that.
#[derive(Clone, Debug)]
pub struct Matrix {
    /// The name of each column.
    pub columns: Vec<String>,
    /// Each row's name and cells. A cell's word says all that its colour does.
    pub rows: Vec<(String, Vec<(String, Tone)>)>,
}

impl Matrix {
    /// With a heading before each group of rows, if they are many. `groups` has a name for each row.
    pub fn grouped(mut self, groups: &[&str]) -> Self {
        for (row, heading) in headings(groups).into_iter().rev() {
            self.rows.insert(row.min(self.rows.len()), (heading.to_uppercase(), Vec::new()));
        }
        self
    }

    /// Where each column starts, and where the last one ends.
    fn edges(&self, names_width: u32, sheet_width: u32) -> Vec<i32> {
        let needed = Vec::from_iter(self.columns.iter().enumerate().map(|(column, name)| {
            let words = self.rows.iter().filter_map(|(_, cells)| Some(&cells.get(column)?.0));
            words.chain([name]).map(|word| width_of(&label(word))).max().unwrap_or(0) + EM / 2
        }));
        let spare = sheet_width.saturating_sub(names_width + needed.iter().sum::<u32>());
        let mut edges = vec![names_width as i32];
        for width in &needed {
            edges.push(edges[edges.len() - 1] + (width + spare / needed.len() as u32) as i32);
        }
        edges
    }

    pub(crate) fn svg(&self, width: Option<Width>) -> Result<Option<String>, Error> {
        let Some(widest) = self.rows.iter().map(|(name, _)| width_of(&label(name))).max() else {
            return Ok(None);
        };
        let width = width.unwrap_or(Width::Page).units();
        let edges = self.edges(widest + EM / 2, width);
        let width = width.max(edges[edges.len() - 1] as u32);
        let height = ROW as u32 * (self.rows.len() as u32 + 1);
        sheet::draw(width, height, &[], Shape::Bar, |area| {
            let write = |word: &str, sides: &[i32], top: i32| {
                let middle = ((sides[0] + sides[1]) / 2, top + ROW / 2);
                area.draw_text(&label(word), &text::style(HPos::Center, VPos::Center), middle)
            };
            for (name, sides) in self.columns.iter().zip(edges.windows(2)) {
                write(name, sides, 0)?;
            }
            for (top, (name, cells)) in (1..).map(|row| row * ROW).zip(&self.rows) {
                let end = (edges[0] - EM as i32 / 3, top + ROW / 2);
                area.draw_text(&label(name), &text::style(HPos::Right, VPos::Center), end)?;
                for ((word, tone), sides) in cells.iter().zip(edges.windows(2)) {
                    let paleness = if *tone == Tone::Bad { 0.35 } else { 0.65 };
                    let colour = blend(tone.look(0).colour, WHITE, paleness);
                    let corners = [(sides[0] + 2, top + 2), (sides[1] - 2, top + ROW - 2)];
                    area.draw(&Rectangle::new(corners, colour.filled()))?;
                    write(word, sides, top)?;
                }
            }
            Ok(())
        })
    }
}
