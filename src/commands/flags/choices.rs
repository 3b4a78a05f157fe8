//! The words that flags accept for enums of lower layers, which do not depend on clap.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::config::Refresh;
use crate::config::model::{ApplyMode, HelmApplier, KustomizeRenderer, LiveMode};
use crate::review::diff::Format;

macro_rules! choices {
    ($name:ty { $($variant:ident: $word:literal, $help:literal;)+ }) => {
        impl ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),+]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self {
                    $(Self::$variant => PossibleValue::new($word).help($help)),+
                })
            }
        }
    };
}

choices!(ApplyMode {
    Batch: "batch", "Namespaces and CRDs first, then the rest at once where order cannot matter";
    Sequential: "sequential", "Entry by entry, exactly as declared";
});

choices!(Format {
    Text: "text", "Unified diffs, coloured on a terminal";
    Markdown: "markdown", "For a pull request";
    Json: "json", "One document, for programs";
});

choices!(HelmApplier {
    Devloop: "devloop", "devloop, unless the release needs something that only helm can do";
    Helm: "helm", "Always helm install or helm upgrade";
});

choices!(KustomizeRenderer {
    Native: "native", "devloop itself";
    Binary: "binary", "The kustomize program";
});

choices!(LiveMode {
    Restart: "restart", "Copy the changed files, and restart the program in place";
    Reload: "reload", "Copy the changed files, for a program that reloads by itself";
    Rollout: "rollout", "Roll out a new image";
});

choices!(Refresh {
    Always: "always", "Once for each command";
    Missing: "missing", "Only for what is not in the cache";
    Never: "never", "Not at all";
});
