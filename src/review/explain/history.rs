//! Writes an object's history, or one field's, as text.

use serde_json::Value;

use super::field::Field;
use crate::error::Result;
use crate::location::Location;
use crate::manifest::Object;
use crate::manifest::Step;
use crate::manifest::masked;
use crate::text::printable;
use crate::yaml::{self, Dialect, Node};

pub struct History<'a> {
    pub object: &'a Object,
    /// The entry of the config that brings it in.
    pub entry: Location,
    pub release: Option<&'a str>,
    /// From its declaration on.
    pub steps: Vec<Step>,
    /// The finished object with no profile, and then after each.
    pub profiles: Vec<Step>,
}

impl History<'_> {
    pub fn describe(&self, field: Option<&str>) -> Result<String> {
        let mut lines = vec![format!("{:#}", self.object.id)];
        lines.push(format!("  declared at {}", self.object.at));
        if let Some(release) = self.release {
            lines.push(format!("  rendered for release {release}"));
        }
        if self.entry.is_known() {
            lines.push(format!("  listed at {}", self.entry));
        }
        match field {
            Some(text) => self.of_field(&self.find(text)?, &mut lines),
            None => self.of_object(&mut lines),
        }
        Ok(printable(&(lines.join("\n") + "\n")))
    }

    /// A field that some step removed is still worth asking about.
    fn find(&self, text: &str) -> Result<Field> {
        Field::find(text, &self.object.body).or_else(|error| {
            let mut earlier = self.profiles.iter().chain(&self.steps).rev();
            let found = earlier.find_map(|step| Field::find(text, &step.body).ok());
            found.ok_or_else(|| error.about(&self.object.id))
        })
    }

    fn of_field(&self, field: &Field, lines: &mut Vec<String>) {
        let changing = |steps: &[Step]| {
            let mut steps = steps.to_vec();
            steps.dedup_by(|later, earlier| field.of(&later.body) == field.of(&earlier.body));
            steps
        };
        let mut steps = changing(&self.steps);
        if let Some(declared) = steps.first_mut() {
            declared.at = written_at(field, &declared.at).unwrap_or(declared.at.clone());
        }
        let profiles = changing(&self.profiles);
        let by_profile = (profiles.len() > 1).then(|| (format!("{field}, by profile"), profiles));
        for (heading, steps) in [(field.to_string(), steps)].into_iter().chain(by_profile) {
            lines.extend([String::new(), heading]);
            for step in &steps {
                lines.push(format!("  {}", title(step)));
                lines.extend(
                    self.value(field, step)
                        .lines()
                        .map(|line| format!("    {line}")),
                );
            }
        }
    }

    fn of_object(&self, lines: &mut Vec<String>) {
        let pairs = self
            .steps
            .array_windows()
            .chain(self.profiles.array_windows());
        for [before, after] in pairs.filter(|[before, after]| before.body != after.body) {
            lines.extend([String::new(), title(after)]);
            if before.body.is_null() || after.body.is_null() {
                let verb = if after.body.is_null() {
                    "removes"
                } else {
                    "adds"
                };
                lines.push(format!("  {verb} the object"));
                continue;
            }
            for field in Field::changes(&before.body, &after.body) {
                let value = self.value(&field, after);
                if value.contains('\n') || field.of(&after.body).is_some_and(is_collection) {
                    lines.push(format!("  {field}:"));
                    lines.extend(value.lines().map(|line| format!("    {line}")));
                } else {
                    lines.push(format!("  {field}: {value}"));
                }
            }
        }
    }

    fn value(&self, field: &Field, step: &Step) -> String {
        let body = masked(&self.object.id, step.body.clone());
        let found = field.of(&body).map(yaml::emit);
        found.map_or_else(|| "(not set)".to_owned(), |text| text.trim_end().to_owned())
    }
}

fn is_collection(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

fn title(step: &Step) -> String {
    match step.at.is_known() {
        true => format!("{} ({})", step.what, step.at),
        false => step.what.clone(),
    }
}

/// The field's own line, in the document that starts at `object`.
fn written_at(field: &Field, object: &Location) -> Option<Location> {
    let documents = yaml::read(object.file()?, Dialect::Kubectl).ok()?;
    let items = documents
        .iter()
        .filter_map(|list| list.get("items").and_then(Node::as_list));
    let document = documents
        .iter()
        .chain(items.flatten())
        .find(|node| node.at == *object)?;
    field.place_in(document).cloned()
}
