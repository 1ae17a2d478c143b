//! The oracle and the crash sweep, on sound and on broken schemes.

#![cfg(test)]

mod blind_spots;
mod broken;
mod crash;
mod declared;
mod incremental;
mod judge;
mod proof;
mod schedules;
mod scue_rules;
mod settings;
