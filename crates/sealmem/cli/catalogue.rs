//! The schemes that commands can name: the built-in ones, and those of the program that runs them.

use sealmem::replay::Settings;
use sealmem::{Purpose, Scheme};

use crate::cli::failure::Failure;

pub(crate) struct Catalogue(Vec<Scheme>);

impl Catalogue {
    pub(crate) fn with(own: Vec<Scheme>) -> Result<Self, Failure> {
        let mut all = Scheme::all();
        for scheme in own {
            // It goes in lists with commas, and in the names of files.
            let name = scheme.name();
            let is_plain = |letter: char| letter.is_alphanumeric() || "-_.+".contains(letter);
            if !name.starts_with(char::is_alphanumeric)
                || !name.chars().all(is_plain)
                || name.eq_ignore_ascii_case("all")
            {
                return Err(Failure::bad_input(format!(
                    "this program has a scheme named `{}`; name it with letters, digits and - _ . +, and not `all`",
                    name.escape_debug()
                )));
            }
            all.retain(|known| !known.name().eq_ignore_ascii_case(name));
            all.push(scheme);
        }
        Ok(Self(all))
    }

    pub(crate) fn all(&self) -> &[Scheme] {
        &self.0
    }

    /// Each group that has a scheme, with its schemes.
    pub(crate) fn groups(&self) -> impl Iterator<Item = (Purpose, Vec<&Scheme>)> {
        let members =
            |purpose| self.0.iter().filter(|scheme| scheme.purpose() == purpose).collect();
        let groups = Purpose::ALL.iter().map(move |purpose| (*purpose, members(*purpose)));
        groups.filter(|(_, members): &(_, Vec<_>)| !members.is_empty())
    }

    /// The names of all that have no known weakness, with commas between them.
    pub(crate) fn sound(&self) -> String {
        let sound = self.0.iter().filter(|scheme| scheme.weakness().is_none());
        Vec::from_iter(sound.map(Scheme::name)).join(",")
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Scheme> {
        self.0.iter().find(|scheme| scheme.name().eq_ignore_ascii_case(name))
    }

    /// The defaults, in which every one of these can be named.
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = Settings::new();
        for scheme in &self.0 {
            settings.add_scheme(scheme.clone());
        }
        settings
    }
}
