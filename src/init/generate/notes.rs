//! What the user is told. The same remark about several services is made once.

use indexmap::{IndexMap, IndexSet};

use crate::error::Error;
use crate::location::Location;

#[derive(Default)]
pub struct Notes {
    /// For each message and hint, where it first applies and to which services.
    warnings: IndexMap<(String, String), (Location, IndexSet<String>)>,
    notices: IndexSet<String>,
}

impl Notes {
    /// `service` is empty for a remark about the whole project.
    pub fn warn(&mut self, service: &str, at: &Location, message: &str, hint: &str) {
        let entry = self.warnings.entry((message.to_owned(), hint.to_owned()));
        let (_, services) = entry.or_insert_with(|| (at.clone(), IndexSet::new()));
        services.extend((!service.is_empty()).then(|| service.to_owned()));
    }

    pub fn notice(&mut self, text: String) {
        self.notices.insert(text);
    }

    pub fn finish(self) -> (Vec<Error>, Vec<String>) {
        let mut warnings = Vec::new();
        for ((message, hint), (at, services)) in self.warnings {
            let warning = Error::new(message).at(&at).hint(hint);
            warnings.push(match services.is_empty() {
                true => warning,
                false => warning.about(list(&services)),
            });
        }
        (warnings, Vec::from_iter(self.notices))
    }
}

pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names = names.into_iter().map(|name| name.as_ref().to_owned());
    Vec::from_iter(names).join(", ")
}
