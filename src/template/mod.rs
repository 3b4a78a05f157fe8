//! Go templates over the environment, as Skaffold fills them in.

mod budget;
mod calls;
mod functions;
mod rewrite;
mod sprig;
#[cfg(test)]
mod tests;
mod time_layout;

use std::collections::BTreeMap;
use std::sync::Arc;

use budget::{Budget, Output};
use gotmpl::parse::{Node, Parser, TextNode};
use gotmpl::{FuncMap, MissingKey, Template, TemplateError, Value};
use serde_json::Value as Json;
pub use time_layout::format_time;

use crate::error::{Error, Result};

/// Variables beside the environment's. They win on a clash.
pub type Vars = BTreeMap<String, String>;

/// Of all `range` loops in one template.
const MAX_ROUNDS: u64 = 100_000;
/// The name under which the text outside any `define` is run.
const BODY: &str = "(body)";

/// A missing variable becomes `<no value>`.
pub fn expand(text: &str, vars: &Vars) -> Result<String> {
    over_environment(text, vars, MissingKey::Invalid)
}

/// A missing variable is an error.
pub fn expand_strict(text: &str, vars: &Vars) -> Result<String> {
    over_environment(text, vars, MissingKey::Error)
}

/// Fills in a template over data, as for `--output`.
pub fn format(text: &str, data: &Json) -> Result<String> {
    run(
        text,
        &from_json(data),
        MissingKey::Error,
        functions::for_output(),
    )
}

/// As [`format`], for data whose fields Go spells one way in templates and another in JSON.
/// As with Go's `omitempty`, `json` leaves out an empty text.
pub fn format_with_json_names(
    text: &str,
    data: &Json,
    json_name: fn(&str) -> String,
) -> Result<String> {
    let mut functions = functions::for_output();
    if let Some(json) = functions.remove("json") {
        let renaming = move |values: &[Value]| {
            let renamed = values.iter().map(|value| renamed(value, json_name));
            json(&Vec::from_iter(renamed))
        };
        functions.insert("json".to_owned(), Arc::new(renaming));
    }
    run(text, &from_json(data), MissingKey::Error, functions)
}

fn renamed(value: &Value, name: fn(&str) -> String) -> Value {
    match value {
        Value::List(items) => Value::List(items.iter().map(|it| renamed(it, name)).collect()),
        Value::Map(fields) => {
            let is_empty = |value: &Value| matches!(value, Value::String(text) if text.is_empty());
            let fields = fields.iter().filter(|(_, value)| !is_empty(value));
            let fields = fields.map(|(key, value)| (name(key).into(), renamed(value, name)));
            Value::Map(Arc::new(fields.collect()))
        }
        other => other.clone(),
    }
}

/// Whether the template parses. Nothing in it runs.
pub fn check(text: &str) -> Result<()> {
    if text.contains("{{") {
        parse(text, functions::for_config())?;
    }
    Ok(())
}

/// JSON as Go writes it, which escapes what would be markup in a web page.
pub fn escaped_as_in_go(mut json: String) -> String {
    for c in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        json = json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    }
    json
}

fn over_environment(text: &str, vars: &Vars, missing: MissingKey) -> Result<String> {
    if !text.contains("{{") {
        return Ok(text.to_owned());
    }
    let string = |text: &str| Value::String(text.into());
    let mut all: BTreeMap<Arc<str>, Value> = std::env::vars_os()
        .map(|(name, value)| {
            (
                name.to_string_lossy().into(),
                string(&value.to_string_lossy()),
            )
        })
        .collect();
    all.extend(
        vars.iter()
            .map(|(name, value)| (name.as_str().into(), string(value))),
    );
    run(
        text,
        &Value::Map(all.into()),
        missing,
        functions::for_config(),
    )
}

fn run(text: &str, data: &Value, missing: MissingKey, functions: FuncMap) -> Result<String> {
    let budget = Budget::default();
    let template = parse(text, budget.meter(functions))?.missing_key(missing);
    let mut output = Output {
        text: String::new(),
        budget,
    };
    let outcome = template.execute_template_fmt(&mut output, BODY, data);
    if let Err(fault) = output.budget.check() {
        return Err(Error::new(format!("broken template: {fault}")));
    }
    outcome.map(|()| output.text).map_err(explain)
}

fn parse(text: &str, functions: FuncMap) -> Result<Template> {
    let parsed = Parser::new(text, "{{", "}}").and_then(Parser::parse);
    let (mut body, named) = parsed.map_err(explain)?;
    calls::check(&body, &functions)?;
    let has_methods = sprig::may_have_methods(text);
    rewrite::for_sprig(&mut body, has_methods)?;
    let template = Template::new("").funcs(functions);
    let mut template = (template.max_range_iters(MAX_ROUNDS).parse(text)).map_err(explain)?;
    for definition in named {
        let Some(mut body) = template.lookup(&definition.name).cloned() else {
            continue;
        };
        rewrite::for_sprig(&mut body, has_methods)?;
        // The budget counts calls by this empty text.
        let marker = TextNode {
            pos: definition.pos,
            text: "".into(),
        };
        body.nodes.insert(0, Node::Text(marker));
        template = template.add_parse_tree(&definition.name, body);
    }
    Ok(template.add_parse_tree(BODY, body))
}

fn explain(error: TemplateError) -> Error {
    match error {
        TemplateError::MissingKey { key } => {
            Error::new(format!("the template needs `{key}`, which is not set"))
        }
        TemplateError::Parse { message, .. }
        | TemplateError::Lex { message, .. }
        | TemplateError::Exec(message) => Error::new(format!("broken template: {message}")),
        other => Error::new(format!("broken template: {other}")),
    }
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(number) => number.as_i64().map_or_else(
            || Value::Float(number.as_f64().unwrap_or_default()),
            Value::Int,
        ),
        Json::String(text) => Value::String(text.as_str().into()),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect()),
        Json::Object(fields) => Value::Map(Arc::new(
            fields
                .iter()
                .map(|(key, value)| (key.as_str().into(), from_json(value)))
                .collect(),
        )),
    }
}
