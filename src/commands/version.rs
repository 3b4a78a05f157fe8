//! `devloop version`.

use serde_json::json;

use super::parse::is_called_skaffold;
use crate::config::Version;
use crate::error::Result;
use crate::{platform, report, template};

const OWN: &str = concat!("v", env!("CARGO_PKG_VERSION"));
/// The release of Skaffold whose commands and API devloop has. IDEs refuse a version below 1.31.
const AS_SKAFFOLD: &str = "v2.24.0";

#[derive(clap::Args)]
pub struct Args {
    /// Go template over .Version, .DevloopVersion, .ConfigVersion and .Platform
    #[arg(short, long, value_name = "TEMPLATE")]
    output: Option<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let facts = json!({
        "Version": if is_called_skaffold() { AS_SKAFFOLD } else { OWN },
        "DevloopVersion": OWN,
        "ConfigVersion": Version::newest_skaffold().to_string(),
        "Platform": platform::name(),
        "Compiler": "rustc",
        // Templates that were written for Skaffold may name these.
        "GitVersion": "",
        "GitCommit": "",
        "BuildDate": "",
        "GoVersion": "",
        "User": "",
    });
    let template = args.output.as_deref().unwrap_or("{{.Version}}\n");
    report::data(&template::format(template, &facts).map_err(|error| error.about("--output"))?)
}
