//! Tells a manifest from a template that a script fills in.

use std::sync::LazyLock;

use regex::Regex;

use super::images;
use crate::manifest::Object;

/// Fields that hold scripts and other programs' settings, where `${X}` is meant for the container.
const FREE_TEXT: [&str; 7] = [
    "data",
    "stringData",
    "annotations",
    "command",
    "args",
    "env",
    "description",
];

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r"\$\{\w|\$[A-Z_]{2}|\{\{|#\{\w|<[A-Za-z][\w -]*>|__[A-Z][A-Z_]*__|%[A-Z_]{2,}%";
    Regex::new(forms).expect("a fixed pattern")
});

/// Whether a field that Kubernetes itself reads is still to be filled in.
pub fn is_in_object(object: &Object) -> bool {
    let has_known_fields = object.id.is_built_in() && !object.id.is_crd();
    let mut is_found = false;
    images::visit(&object.body, "", &mut |path, text| {
        let is_read = match has_known_fields {
            true => !path.split('.').any(|key| FREE_TEXT.contains(&key)),
            false => matches!(path, ".metadata.name" | ".metadata.namespace"),
        };
        // An admission rule has a syntax of its own.
        is_found |= is_read && !path.ends_with("xpression") && PLACEHOLDER.is_match(text);
    });
    is_found
}

/// Whether the text is for Go templates, Jinja or the like. Ask only if it is no valid manifest.
pub fn is_in_text(text: &str) -> bool {
    text.contains("{{") || text.contains("{%") || text.lines().any(|it| it.trim().starts_with('$'))
}

/// ytt's templates are valid YAML, with their code in comments.
pub fn is_for_ytt(text: &str) -> bool {
    text.contains("#@ load(") || text.contains(": #@ ")
}
