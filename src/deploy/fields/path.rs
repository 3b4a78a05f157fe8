//! Names one place in an object, as the server's errors do.

use std::fmt;

use serde_json::Value;

use super::Owners;

/// Paths are ordered so that removing the greater one first keeps the index of the lesser.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Field(String),
    Item(usize),
}

impl Path {
    /// Reads a text such as `spec.ports[1].name`.
    pub fn parse(text: &str) -> Self {
        let step = |part: &str| match part.strip_suffix(']') {
            Some(key) => key.parse().map_or(Step::Field(key.into()), Step::Item),
            None => Step::Field(part.into()),
        };
        let parts = text.split(['.', '[']).filter(|part| !part.is_empty());
        Self(parts.map(step).collect())
    }

    /// The path without its list indexes, such as `spec.ports.name`.
    pub fn fields(&self) -> String {
        let names = self.0.iter().filter_map(|step| match step {
            Step::Field(name) => Some(name.as_str()),
            Step::Item(_) => None,
        });
        names.collect::<Vec<_>>().join(".")
    }

    /// The place `levels` further out, but never the whole object.
    pub fn ancestor(&self, levels: usize) -> Self {
        let length = self.0.len().saturating_sub(levels).max(1);
        Self(self.0.iter().take(length).cloned().collect())
    }

    /// Whether one of the two places lies in the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(one, other)| one == other)
    }

    /// Those of `owners` who own something at this place of `object`.
    pub fn owners<'a>(&self, mut object: &Value, mut owners: Owners<'a>) -> Owners<'a> {
        for step in &self.0 {
            (object, owners) = match step {
                Step::Field(name) => (&object[name], owners.field(name)),
                Step::Item(index) => (&object[index], owners.items().owners(&object[index])),
            };
        }
        owners
    }

    pub fn remove_from(&self, object: &mut Value) {
        let Some((last, parents)) = self.0.split_last() else {
            return;
        };
        let parent = parents.iter().try_fold(object, |value, step| match step {
            Step::Field(name) => value.get_mut(name),
            Step::Item(index) => value.get_mut(index),
        });
        match (parent, last) {
            (Some(Value::Object(fields)), Step::Field(name)) => drop(fields.shift_remove(name)),
            (Some(Value::Array(items)), Step::Item(index)) if *index < items.len() => {
                items.remove(*index);
            }
            _ => {}
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if position == 0 => f.write_str(name)?,
                Step::Field(name) => write!(f, ".{name}")?,
                Step::Item(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// The outermost places of `object` that `manifest` lacks. `anyone` tells how lists are keyed.
pub fn undeclared(object: &Value, manifest: &Value, anyone: &Owners) -> Vec<Path> {
    let mut paths = Vec::new();
    let mut add = |step: Step, value, declared: Option<&Value>, owners: Owners| {
        let inner = match declared {
            Some(declared) => undeclared(value, declared, &owners),
            None => vec![Path::default()],
        };
        for mut path in inner {
            path.0.insert(0, step.clone());
            paths.push(path);
        }
    };
    match (object, manifest) {
        (Value::Object(found), Value::Object(fields)) => {
            for (name, value) in found {
                let step = Step::Field(name.clone());
                add(step, value, fields.get(name), anyone.field(name));
            }
        }
        (Value::Array(found), Value::Array(items)) => {
            let list = anyone.items();
            for (index, value) in found.iter().enumerate().filter(|_| list.is_keyed()) {
                let declared = items.iter().find(|item| list.are_same(value, item));
                add(Step::Item(index), value, declared, list.owners(value));
            }
        }
        _ => {}
    }
    paths
}
