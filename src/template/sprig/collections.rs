//! Lists and dictionaries.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use gotmpl::Value;

use crate::template::budget::{BYTES_PER_VALUE, check_size};
use crate::template::escaped_as_in_go;
use crate::template::functions::{Args, Function, Outcome, pattern, text, texts, to_json};

type Dictionary = BTreeMap<Arc<str>, Value>;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ("tuple", 0, |a| list(a.0)),
    ("append", 2, append),
    ("push", 2, append),
    ("prepend", 2, |a| list(a.0[1..2].iter().chain(items(&a.0[0])?))),
    ("initial", 1, |a| list(items(&a.0[0])?.split_last().map_or(&[][..], |(_, rest)| rest))),
    ("reverse", 1, |a| list(items(&a.0[0])?.iter().rev())),
    ("compact", 1, |a| list(items(&a.0[0])?.iter().filter(|item| item.is_truthy()))),
    ("concat", 0, |a| list(a.0.iter().map(items).collect::<Result<Vec<_>, _>>()?.into_iter().flatten())),
    ("uniq", 1, unique),
    ("without", 1, without),
    ("toStrings", 1, |a| texts(strings(a).iter().map(String::as_str))),
    ("sortAlpha", 1, sorted),
    ("until", 1, |a| count(0, a.number(0), if a.number(0) < 0 { -1 } else { 1 })),
    ("untilStep", 3, |a| count(a.number(0), a.number(1), a.number(2))),
    ("regexFindAll", 3, |a| texts(pattern(&a.text(0))?.find_iter(&a.text(1)).take(most(a.number(2))).map(|found| found.as_str()))),
    ("splitn", 3, |a| map(a.text(2).splitn(most(a.number(1)), &a.text(0)).enumerate().map(|(index, part)| (format!("_{index}").into(), Value::String(part.into()))))),

    ("dict", 0, |a| map(a.0.chunks(2).map(|pair| (pair[0].to_string().into(), pair.get(1).cloned().unwrap_or(Value::String("".into())))))),
    ("set", 3, |a| map(entries(&a.0[0])?.clone().into_iter().chain([(a.text(1).into(), a.0[2].clone())]))),
    ("unset", 2, |a| select(a, false)),
    ("omit", 1, |a| select(a, false)),
    ("pick", 1, |a| select(a, true)),
    ("pluck", 1, pluck),
    ("keys", 0, |a| texts(dictionaries(a.0)?.into_iter().flat_map(Dictionary::keys).map(|key| &**key))),
    ("values", 1, |a| list(entries(&a.0[0])?.values())),
    ("merge", 1, |a| merge_all(a, false)),
    ("mergeOverwrite", 1, |a| merge_all(a, true)),

    ("deepCopy", 1, |a| Ok(a.0[0].clone())),
    ("deepEqual", 2, |a| Ok(Value::Bool(a.0[0] == a.0[1]))),
    ("toJson", 1, |a| text(escaped_as_in_go(to_json(&a.0[0]).to_string()))),
    ("toPrettyJson", 1, |a| text(escaped_as_in_go(format!("{:#}", to_json(&a.0[0]))))),
];

fn items(value: &Value) -> Result<&[Value], String> {
    match value {
        Value::List(items) => Ok(items),
        other => Err(format!("it takes a list, not a {}", other.type_name())),
    }
}

pub fn entries(value: &Value) -> Result<&Dictionary, String> {
    match value {
        Value::Map(entries) => Ok(entries),
        other => Err(format!(
            "it takes a dictionary, not a {}",
            other.type_name()
        )),
    }
}

fn dictionaries(values: &[Value]) -> Result<Vec<&Dictionary>, String> {
    values.iter().map(entries).collect()
}

fn list<'a>(items: impl IntoIterator<Item = &'a Value>) -> Outcome {
    Ok(Value::List(items.into_iter().cloned().collect()))
}

pub fn map(entries: impl IntoIterator<Item = (Arc<str>, Value)>) -> Outcome {
    Ok(Value::Map(Arc::new(entries.into_iter().collect())))
}

/// A negative count is no limit.
fn most(count: i64) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}

fn append(args: &Args) -> Outcome {
    list(items(&args.0[0])?.iter().chain(&args.0[1..2]))
}

/// Values cannot be hashed, and comparing each with each would take too long.
fn identity(value: &Value) -> String {
    format!("{value:?}")
}

fn unique(args: &Args) -> Outcome {
    let mut seen = HashSet::new();
    list((items(&args.0[0])?.iter()).filter(|item| seen.insert(identity(item))))
}

fn without(args: &Args) -> Outcome {
    let unwanted: HashSet<_> = args.0[1..].iter().map(identity).collect();
    list((items(&args.0[0])?.iter()).filter(|item| !unwanted.contains(&identity(item))))
}

fn strings(args: &Args) -> Vec<String> {
    Args(args.list(0)).present().collect()
}

fn sorted(args: &Args) -> Outcome {
    let mut all = strings(args);
    all.sort();
    texts(all.iter().map(String::as_str))
}

fn count(start: i64, stop: i64, step: i64) -> Outcome {
    let mut numbers = Vec::new();
    for number in std::iter::successors(Some(start), |last| last.checked_add(step)) {
        if step == 0 || stop.cmp(&number) != step.cmp(&0) {
            break;
        }
        numbers.push(Value::Int(number));
        check_size(numbers.len() * BYTES_PER_VALUE)?;
    }
    Ok(Value::List(numbers.into()))
}

fn select(args: &Args, keeps_named: bool) -> Outcome {
    let named: HashSet<_> = Args(&args.0[1..]).present().collect();
    let all = entries(&args.0[0])?.clone().into_iter();
    map(all.filter(|(key, _)| named.contains(&**key) == keeps_named))
}

fn pluck(args: &Args) -> Outcome {
    let (key, all) = (args.text(0), dictionaries(&args.0[1..])?);
    list(all.into_iter().filter_map(|entries| entries.get(&*key)))
}

fn merge_all(args: &Args, overwrites: bool) -> Outcome {
    let mut result = entries(&args.0[0])?.clone();
    for source in dictionaries(&args.0[1..])? {
        merge(&mut result, source, overwrites);
    }
    map(result)
}

/// Without `overwrites`, an empty value still counts as missing.
fn merge(target: &mut Dictionary, source: &Dictionary, overwrites: bool) {
    for (key, value) in source {
        match (target.get_mut(key), value) {
            (Some(Value::Map(inner)), Value::Map(more)) => {
                merge(Arc::make_mut(inner), more, overwrites);
            }
            (Some(kept), _) if kept.is_truthy() && !overwrites => {}
            (_, Value::Nil) if !overwrites => {}
            _ => drop(target.insert(key.clone(), value.clone())),
        }
    }
}
