//! Text that remembers which of its parts came from variables, so that a manifest can refer to
//! those and need not hold them.

use std::ops::Range;
use std::path::PathBuf;

/// Marks a variable's place. No argument or variable of a process can contain it.
pub const HOLE: char = '\0';

#[derive(Clone, PartialEq)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub origin: Origin,
}

#[derive(Clone, PartialEq)]
pub enum Origin {
    /// An env file that kustomize can read where it is.
    EnvFile(PathBuf),
    /// A place from which the value must be copied, in words for the user.
    Other(String),
    Unset,
}

#[derive(Clone, Default, PartialEq)]
pub struct Value {
    /// Has one [`HOLE`] for each variable.
    pub text: String,
    pub variables: Vec<Variable>,
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self {
            text: text.replace(HOLE, ""),
            variables: Vec::new(),
        }
    }
}

impl From<Variable> for Value {
    fn from(variable: Variable) -> Self {
        Self {
            text: HOLE.to_string(),
            variables: vec![variable],
        }
    }
}

impl Value {
    pub fn append(&mut self, other: impl Into<Self>) {
        let other = other.into();
        self.text += &other.text;
        self.variables.extend(other.variables);
    }

    /// Each stretch of plain text, and the variable that follows it.
    pub fn parts(&self) -> impl Iterator<Item = (&str, Option<&Variable>)> {
        let texts = self.text.split(HOLE).enumerate();
        texts.map(|(index, text)| (text, self.variables.get(index)))
    }

    /// With the variables' values filled in.
    pub fn resolved(&self) -> String {
        let parts = self.parts();
        parts
            .flat_map(|(text, variable)| [text, variable.map_or("", |it| &it.value)])
            .collect()
    }

    /// The variable, if the value is nothing else.
    pub fn as_variable(&self) -> Option<&Variable> {
        self.variables.first().filter(|_| self.text.len() == 1)
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let first = self.text[..range.start].matches(HOLE).count();
        let text = &self.text[range];
        Self {
            text: text.to_owned(),
            variables: self.variables[first..first + text.matches(HOLE).count()].to_vec(),
        }
    }
}
