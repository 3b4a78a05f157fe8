//! Sprig's less common functions, and those that devloop leaves out.
//!
//! A time and a version are the text that Go prints for them, which their methods read again.

mod collections;
mod dates;
mod scalars;
mod urls;
mod versions;
mod words;

use gotmpl::Value;

use super::functions::{Args, Function, Outcome};
use crate::error::Error;

/// No template can spell this name. Its arguments are the methods' names, the receiver, and the
/// arguments of the last method.
pub const CALL_METHOD: &str = "(method)";
const OF_METHODS: &[Function] = &[(CALL_METHOD, 2, call_methods)];

/// Functions, and why devloop lacks them.
#[rustfmt::skip]
const LEFT_OUT: [(&[&str], &str); 2] = [
    (
        &["genPrivateKey", "genCA", "genSelfSignedCert", "genSignedCert", "buildCustomCert"],
        "devloop has no code for Sprig's RSA and DSA keys",
    ),
    (
        &["encryptAES", "decryptAES", "derivePassword"],
        "devloop has no code for AES-CBC or scrypt",
    ),
];

pub fn all() -> impl Iterator<Item = &'static Function> {
    let tables = [
        collections::FUNCTIONS,
        dates::FUNCTIONS,
        scalars::FUNCTIONS,
        urls::FUNCTIONS,
        versions::FUNCTIONS,
        words::FUNCTIONS,
        OF_METHODS,
    ];
    tables.into_iter().flatten()
}

/// The error for a function that Skaffold has and devloop does not.
pub fn refusal(name: &str) -> Option<Error> {
    let (_, reason) = LEFT_OUT.iter().find(|(names, _)| names.contains(&name))?;
    let error = Error::new(format!(
        "devloop does not implement the template function `{name}`"
    ));
    Some(
        error.note(*reason).hint(
            "make the value with `cmd` or in a chart's own templates, or pass it in a variable",
        ),
    )
}

/// False if the template cannot come by a time or a version.
pub fn may_have_methods(template: &str) -> bool {
    let makers = ["now", "toDate", "dateModify", "date_modify", "semver"];
    makers.iter().any(|name| template.contains(name))
}

pub fn is_method(name: &str) -> bool {
    dates::METHODS.contains(&name) || versions::METHODS.contains(&name)
}

fn call_methods(args: &Args) -> Outcome {
    let (names, mut receiver) = (args.text(0), args.0[1].clone());
    let mut names = names.split('.').peekable();
    while let Some(name) = names.next() {
        let own = Args(if names.peek().is_none() {
            &args.0[2..]
        } else {
            &[]
        });
        let outcome = match &receiver {
            Value::Map(fields) => Some(Ok(fields.get(name).cloned().unwrap_or(Value::Nil))),
            Value::String(text) => {
                dates::method(text, name, &own).or_else(|| versions::method(text, name, &own))
            }
            _ => None,
        };
        let unknown = || format!("there is no `.{name}` with {} arguments here", own.0.len());
        receiver = outcome.ok_or_else(unknown)??;
    }
    Ok(receiver)
}
