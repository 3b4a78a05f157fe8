//! `devloop schema`.

use serde_json::json;

use crate::config::{Version, schema};
use crate::error::Result;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the JSON Schema of one apiVersion
    Get {
        /// devloop/v1, or the newest of Skaffold's
        #[arg(value_name = "VERSION")]
        name: String,
    },
    /// Print the JSON Schema of `status -o json`
    Status,
    /// Print every apiVersion that devloop reads
    List {
        /// How to print them
        #[arg(short, long, value_name = "FORMAT", default_value = "plain", value_parser = ["plain", "json"])]
        output: String,
    },
}

pub async fn run(args: Args) -> Result<()> {
    let names = Version::all().map(|version| version.to_string());
    report::data(&match args.action {
        None => schema::text(Version::native())?,
        Some(Action::Get { name }) => schema::text(Version::named(&name)?)?,
        Some(Action::Status) => include_str!("../../schemas/status-v1.json").into(),
        Some(Action::List { output }) if output == "json" => {
            format!("{}\n", json!({"versions": names.collect::<Vec<_>>()}))
        }
        Some(Action::List { .. }) => names.map(|name| name + "\n").collect(),
    })
}
