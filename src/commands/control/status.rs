//! `devloop status`.

use super::offline::SourceFlags;
use super::promptly;
use crate::error::Result;
use crate::event::Reporter;
use crate::report::view::{self, Overview, Source, State};
use crate::report::{self, table};

#[derive(clap::Args)]
pub struct Args {
    /// How to print it; `devloop schema status` describes the JSON
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    output: String,
    #[command(flatten)]
    source: SourceFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let overview = match args.source.find_dev().await? {
        Some(dev) => promptly(&dev, dev.get("status", &[])).await?,
        None => from_cluster(args.source, reporter).await?,
    };
    report::data(&match &*args.output {
        "json" => format!("{:#}\n", serde_json::json!(overview)),
        _ => table::of(&overview, report::data_has_colour()),
    })
}

async fn from_cluster(source: SourceFlags, reporter: &Reporter) -> Result<Overview> {
    let deployed = source.read_cluster(reporter).await?;
    for (cluster, deployment) in &deployed.contexts {
        if let Err(error) = deployment.report_pods(cluster, &deployed.facts).await {
            reporter.warn(error);
        }
    }
    let mut overview = deployed.facts.with_status(view::of);
    overview.source = Source::Cluster;
    if deployed.is_empty() {
        overview.services.clear();
        overview.state = State::Waiting;
    }
    Ok(overview)
}
