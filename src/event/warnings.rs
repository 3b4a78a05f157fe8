//! Warnings that every pass would repeat.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use super::Reporter;
use crate::error::Error;

pub struct Warnings {
    given: Mutex<HashSet<String>>,
    reporter: Reporter,
}

impl Warnings {
    pub fn new(reporter: &Reporter) -> Self {
        Self {
            given: Mutex::default(),
            reporter: reporter.clone(),
        }
    }

    /// Warns, unless the same message has been given for the same place.
    pub fn once(&self, warning: &Error) {
        let mut given = self.given.lock().unwrap_or_else(PoisonError::into_inner);
        if given.insert(warning.to_string()) {
            self.reporter.warn(warning.clone());
        }
    }
}
