//! `devloop version`.

use serde_json::json;

use crate::config::Version;
use crate::error::Result;
use crate::report;
use crate::template;

#[derive(clap::Args)]
pub struct Args {
    /// Go template over .Version, .ConfigVersion and .Platform
    #[arg(short, long, value_name = "TEMPLATE")]
    output: Option<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let system = std::env::consts::OS.replace("macos", "darwin");
    let processor = std::env::consts::ARCH
        .replace("x86_64", "amd64")
        .replace("aarch64", "arm64");
    let facts = json!({
        "Version": concat!("v", env!("CARGO_PKG_VERSION")),
        "ConfigVersion": Version::newest_skaffold().to_string(),
        "Platform": format!("{system}/{processor}"),
    });
    report::data(&template::format(
        args.output.as_deref().unwrap_or("{{.Version}}\n"),
        &facts,
    )?)
}
