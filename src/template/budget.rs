//! Bounds the memory and time of a template. A few lines can double a value or call themselves.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gotmpl::{FuncMap, Template, TemplateError, Value, ValueFunc};

use crate::text::MAX_FILE_BYTES;

/// The most that one function may return.
const MAX_VALUE_BYTES: usize = 1 << 20;
/// What a value counts as besides its text, which also bounds how deep lists nest.
pub const BYTES_PER_VALUE: usize = 32;
/// What a call of a named template counts as, which allows about 100,000 of them.
const BYTES_PER_CALL: usize = 640;
/// The functions of Go's own that can return more than they are given.
const GROWING: [&str; 6] = ["print", "println", "printf", "html", "js", "urlquery"];

/// The bytes that one run of a template has printed, and passed to and from its functions.
#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

impl Budget {
    fn spend(&self, bytes: usize) -> Result<(), String> {
        self.0.fetch_add(bytes, Ordering::Relaxed);
        self.check()
    }

    pub fn check(&self) -> Result<(), String> {
        if self.0.load(Ordering::Relaxed) as u64 <= MAX_FILE_BYTES {
            return Ok(());
        }
        let limit = MAX_FILE_BYTES >> 20;
        Err(format!("it makes more than {limit} MiB of text"))
    }

    /// `functions` and those of Go's own that grow text, each of them spending from the budget.
    pub fn meter(&self, functions: FuncMap) -> FuncMap {
        let own = GROWING.map(|name| (name.to_owned(), go_function(name)));
        let metered = |(name, function): (String, ValueFunc)| {
            let (budget, label) = (self.clone(), name.clone());
            let call = move |values: &[Value]| {
                let failed = |fault| TemplateError::Exec(format!("`{label}`: {fault}"));
                // The environment is a map, and looking a variable up does not read all of it.
                let is_lookup = matches!(&*label, "index" | "hasKey");
                let read = (values.iter()).filter(|it| !is_lookup || !matches!(it, Value::Map(_)));
                budget.spend(read.map(size).sum()).map_err(failed)?;
                let result = function(values)?;
                let bytes = size(&result);
                check_size(bytes - BYTES_PER_VALUE)
                    .and_then(|()| budget.spend(bytes))
                    .map_err(failed)?;
                Ok(result)
            };
            (name, Arc::new(call) as ValueFunc)
        };
        functions.into_iter().chain(own).map(metered).collect()
    }
}

pub fn check_size(bytes: usize) -> Result<(), String> {
    if bytes <= MAX_VALUE_BYTES {
        return Ok(());
    }
    let limit = MAX_VALUE_BYTES >> 20;
    Err(format!("the result is larger than {limit} MiB"))
}

fn size(value: &Value) -> usize {
    BYTES_PER_VALUE
        + match value {
            Value::String(text) => text.len(),
            Value::List(items) => items.iter().map(size).sum(),
            Value::Map(map) => map.iter().map(|(key, value)| key.len() + size(value)).sum(),
            _ => 0,
        }
}

/// The engine offers its own functions only to a template, so this runs one of a single call.
fn go_function(name: &'static str) -> ValueFunc {
    Arc::new(move |values: &[Value]| {
        if let ("printf", [Value::String(format), arguments @ ..]) = (name, values) {
            // Each verb can repeat the largest argument, and pad it to 64 KiB.
            let largest = arguments.iter().map(size).max().unwrap_or_default();
            let most = format.matches('%').count() * largest.max(64 << 10);
            Budget::default().spend(most).map_err(TemplateError::Exec)?;
        }
        let arguments = (0..values.len()).map(|index| format!(" (index . {index})"));
        let call = format!("{{{{{name}{}}}}}", arguments.collect::<String>());
        let template = Template::new("").parse(&call)?;
        let text = template.execute_to_string(&Value::List(values.into()))?;
        Ok(Value::String(text.into()))
    })
}

/// Collects what a template prints. An empty text stands for a call of a named template.
pub struct Output {
    pub text: String,
    pub budget: Budget,
}

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let bytes = match text.len() {
            0 => BYTES_PER_CALL,
            bytes => bytes.max(BYTES_PER_VALUE),
        };
        self.budget.spend(bytes).map_err(|_| fmt::Error)?;
        self.text.push_str(text);
        Ok(())
    }
}
