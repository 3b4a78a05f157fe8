//! Changes users' config files, and leaves the rest of their text as it is.

mod changes;
mod splice;

use std::path::{Path, PathBuf};

pub use changes::{add_requirements, builder_settings, has_profile, pass_profile_on, set_builder};
use indexmap::IndexMap;
use indexmap::map::Entry;
use splice::Splicer;

use super::document::Document;
use super::{Module, fix};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::text;
use crate::yaml::{self, Dialect, Node};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The files that are being changed. Nothing is written before [`Self::save`].
#[derive(Default)]
pub struct Edits(IndexMap<PathBuf, File>);

struct File {
    at: Location,
    text: String,
    has_byte_order_mark: bool,
    old: Vec<Node>,
    new: Vec<Node>,
}

impl Edits {
    /// The module's document as it is written, to be changed in place.
    pub fn document(&mut self, module: &Module) -> Result<&mut Node> {
        if module.remote || !module.file.is_file() {
            let error = Error::new("only a config in a local file can be changed");
            return Err(error.at(&Location::of_file(&module.file)));
        }
        let file = match self.0.entry(module.file.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(File::read(&module.file)?),
        };
        let document = file.new.get_mut(module.document);
        document.ok_or_else(|| Error::new("the file has just been changed").at(&file.at))
    }

    /// Writes no file unless every one can be changed.
    pub fn save(self) -> Result<()> {
        let mut texts = Vec::new();
        for (path, file) in self.0.iter().filter(|(_, file)| file.new != file.old) {
            texts.push((path, file.new_text()?));
        }
        (texts.iter()).try_for_each(|(path, text)| text::replace_file(path, text))
    }
}

impl File {
    fn read(path: &Path) -> Result<Self> {
        let (bytes, at) = (text::read_bytes(path)?, Location::of_file(path));
        let text = text::decode(&bytes, &at)?;
        let old = yaml::parse(&text, &at, Dialect::Kustomize)?;
        Ok(Self {
            has_byte_order_mark: bytes.starts_with(BYTE_ORDER_MARK.as_bytes()),
            new: old.clone(),
            old,
            text,
            at,
        })
    }

    /// Where changing single lines would give another meaning, as under an anchor that is used
    /// elsewhere, the module is written anew with its comments.
    fn new_text(&self) -> Result<String> {
        let data = |trees: &[Node]| {
            Vec::from_iter(trees.iter().map(|it| it.to_json(Dialect::Kustomize).ok()))
        };
        let is_faithful = |text: &String| {
            let reread = yaml::parse(text, &self.at, Dialect::Kustomize);
            reread.is_ok_and(|reread| data(&reread) == data(&self.new))
        };
        let mut attempts = [true, false].into_iter().map(|it| self.spliced(it));
        let text = attempts.find(is_faithful).ok_or_else(|| {
            let error = Error::new("devloop cannot change this file faithfully");
            let has_lone_return = self.text.replace("\r\n", "").contains('\r');
            error.at(&self.at).hint(match has_lone_return {
                true => "its lines end in a lone CR; save it with LF or CRLF",
                false => "make the change in an editor",
            })
        })?;
        Document::parse_all(&text, &self.at)
            .map_err(|error| error.note("the change would cause this, so it was not made"))?;
        let mark = self.has_byte_order_mark.then_some(BYTE_ORDER_MARK);
        Ok(format!("{}{text}", mark.unwrap_or_default()))
    }

    fn spliced(&self, by_line: bool) -> String {
        let mut splicer = Splicer::new(&self.text);
        let lines: Vec<_> = self.text.split_inclusive('\n').collect();
        let documents = self.old.iter().zip(&self.new);
        for (old, new) in documents.filter(|(old, new)| old != new) {
            let (start, end) = fix::extent(&lines, old);
            if !(by_line && splicer.change(old, new, start..end)) {
                let own = lines[start..end].concat();
                splicer.replace(start..end, fix::rewritten(new, &own, start));
            }
        }
        splicer.finish()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HEAD: &str = "apiVersion: skaffold/v4beta11\nkind: Config\n";

    fn with_cluster(text: &str, profile: Option<&str>) -> Result<String> {
        let at = Location::of_file("skaffold.yaml");
        let old = yaml::parse(text, &at, Dialect::Kustomize)?;
        let mut new = old.clone();
        for document in &mut new {
            set_builder(document, profile, "cluster", &json!({"timeout": "5m"}));
        }
        let file = File {
            text: text.into(),
            has_byte_order_mark: false,
            at,
            old,
            new,
        };
        file.new_text()
    }

    #[test]
    fn only_the_lines_of_the_change_differ() {
        let cases = [
            ("# end", None, "build:\n  cluster:\n    timeout: 5m\n# end"),
            (
                "build:\n    # a\n    local: # b\n        push: false # c\n\n    artifacts: [ {image: 'x'} ]",
                None,
                "build:\n    # a\n    # b\n    # c\n\n    artifacts: [ {image: 'x'} ]\n    cluster:\n      timeout: 5m\n",
            ),
            (
                "build:\n  cluster:\n    timeout: 1m # why\n",
                None,
                "build:\n  cluster:\n    timeout: 5m # why\n",
            ),
            (
                "profiles:\n- build: {local: {}}\n  name: a\n- name: b # other\n",
                Some("a"),
                "profiles:\n- build:\n    cluster:\n      timeout: 5m\n  name: a\n- name: b # other\n",
            ),
            (
                "profiles:\n- name: b\n\n# tests\ntest: []\n",
                Some("a"),
                "profiles:\n- name: b\n- name: a\n  build:\n    cluster:\n      timeout: 5m\n\n# tests\ntest: []\n",
            ),
        ];
        for (old, profile, new) in cases {
            for ending in ["\n", "\r\n"] {
                let file = |body: &str| format!("{HEAD}{body}").replace('\n', ending);
                assert_eq!(with_cluster(&file(old), profile).unwrap(), file(new));
            }
        }
    }

    #[test]
    fn a_change_under_an_anchor_does_not_reach_its_aliases() {
        let body = "build: &b # shared\n  local: {}\nprofiles:\n- {name: a, build: *b}\n";
        let text = with_cluster(&format!("{HEAD}{body}"), None).unwrap();
        let read: serde_json::Value = serde_yaml::from_str(&text).unwrap();
        assert_eq!(read["build"], json!({"cluster": {"timeout": "5m"}}));
        assert_eq!(read["profiles"][0]["build"], json!({"local": {}}));
        assert!(text.contains("# shared"), "{text}");
    }

    #[test]
    fn a_damaged_file_is_changed_or_refused() {
        let sample =
            format!("{HEAD}build: &b # é\n  local: {{}}\nprofiles:\n- name: a\n  build: *b\n");
        for text in yaml::fuzz::mutations(&[&sample], 1000) {
            let changed = with_cluster(&text, Some("a"));
            assert!(changed.is_err() || changed.is_ok_and(|it| it.contains("5m")));
        }
    }
}
