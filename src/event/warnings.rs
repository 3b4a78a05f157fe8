//! Warnings that every pass would repeat.

use std::collections::HashSet;
use std::sync::Mutex;

use super::Reporter;
use crate::error::Error;
use crate::mutex::lock;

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
        let mut given = lock(&self.given);
        if given.insert(warning.to_string()) {
            self.reporter.warn(warning.clone());
        }
    }
}
