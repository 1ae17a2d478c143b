//! A bar or a spinner on standard error, if that is a terminal.

use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(100);

pub(crate) fn start(length: Option<u64>) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    set_length(&bar, length);
    // indicatif panics if the host has no thread for its ticker.
    let has_a_thread =
        || thread::Builder::new().spawn(|| ()).is_ok_and(|handle| handle.join().is_ok());
    if !bar.is_hidden() && has_a_thread() {
        bar.enable_steady_tick(REDRAW);
    }
    bar
}

/// Makes `progress` a bar if there is a length, and a spinner if not.
pub(crate) fn set_length(progress: &ProgressBar, length: Option<u64>) {
    let template = match length {
        Some(_) => "{bar:30} {percent:>3}%, {eta} left  {msg}",
        None => "{spinner} {elapsed}  {msg}",
    };
    if let Some(length) = length {
        progress.set_length(length);
    }
    if let Ok(style) = ProgressStyle::with_template(template) {
        progress.set_style(style);
    }
}
