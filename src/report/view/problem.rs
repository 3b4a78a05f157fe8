//! An error as JSON, and back.

use serde::{Deserialize, Serialize};

use crate::error::{Code, Error};
use crate::event::Task;
use crate::location::Location;
use crate::report::wording;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Problem {
    /// The task that failed.
    pub task: Option<String>,
    /// One of the [error codes](#error-codes).
    pub code: String,
    /// What went wrong.
    pub message: String,
    /// The file at fault.
    pub file: Option<String>,
    /// The file, line and column, as seen from the folder that devloop runs in.
    pub place: Option<String>,
    /// Counted from 1.
    pub line: Option<u32>,
    /// Counted from 1.
    pub column: Option<u32>,
    /// Lines of background.
    pub notes: Vec<String>,
    /// What to do next.
    pub hint: Option<String>,
}

impl Problem {
    pub fn of(task: Option<&Task>, error: &Error) -> Self {
        let at = error.location();
        let in_file = at.filter(|at| at.line > 0);
        Self {
            task: task.map(wording::name),
            code: error.code().name().into(),
            message: error.message().into(),
            file: (at.and_then(Location::file)).map(|file| file.to_string_lossy().into()),
            place: at.map(Location::to_string),
            line: in_file.map(|at| at.line),
            column: in_file.map(|at| at.column),
            notes: error.notes().into(),
            hint: error.next_step().map(Into::into),
        }
    }

    pub fn to_error(&self) -> Error {
        let [line, column] = [self.line, self.column].map(|it| it.unwrap_or(0) as usize);
        let at = (self.file.as_ref()).map(|file| Location::of_file(file).moved_to(line, column));
        let error = Error::of(Code::named(&self.code), &self.message).at(&at.unwrap_or_default());
        let error = self.notes.iter().fold(error, Error::note);
        self.hint.iter().fold(error, Error::hint)
    }

    /// The place and the first line of the message.
    pub fn headline(&self) -> String {
        let message = self.message.lines().next().unwrap_or_default();
        match &self.place {
            Some(place) => format!("{place}: {message}"),
            None => message.into(),
        }
    }
}
