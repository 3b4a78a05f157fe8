//! Replacements inside JSON or YAML that a string holds, such as a file in a ConfigMap.

use crate::error::Result;
use crate::kustomize::field_path::{self, Part, Search};
use crate::kustomize::tree;
use crate::location::Location;
use crate::yaml::{self, Dialect, Node, Style, Value};

/// Returns whether the path led to a field inside such a string.
pub fn replace(
    object: &mut Node,
    parts: &[Part],
    blank: Option<&Node>,
    write: &mut dyn FnMut(&mut Node) -> Result<()>,
) -> Result<bool> {
    let found = (1..parts.len())
        .find_map(|length| Some((length, field_path::get(object, &parts[..length])?.as_str()?)));
    let Some((length, text)) = found else {
        return Ok(false);
    };
    let parsed = yaml::parse(text, &Location::default(), Dialect::Kustomize).ok();
    let Some(mut inner) = parsed.and_then(|documents| documents.into_iter().next()) else {
        return Ok(false);
    };
    // Only the places in the string itself may be known to the writer.
    let blank = blank.map(|blank| Node::new(blank.value.clone(), &Location::default()));
    if !matches!(
        field_path::visit(
            &mut inner,
            &parts[length..],
            Search::All,
            blank.as_ref(),
            write
        ),
        Ok(1..)
    ) {
        return Ok(false);
    }
    let text = if text.trim_start().starts_with(['{', '[']) {
        tree::go_json(
            tree::to_json(&inner)?,
            text.contains('\n') && text.contains("  "),
        )
    } else {
        yaml::rewrite(text, &inner)
    };
    field_path::visit(object, &parts[..length], Search::First, None, &mut |slot| {
        if let Value::Scalar(scalar) = &mut slot.value {
            scalar.text.clone_from(&text);
            if scalar.style != Style::Text {
                scalar.style = Style::Bare;
            }
        }
        Ok(())
    })?;
    Ok(true)
}
