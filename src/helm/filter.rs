//! devloop as Helm's post-renderer, which is how built images and labels get into a release.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::flags::take_values;
use super::output::documents;
use super::program::{Call, Helm};
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::location::Location;
use crate::program::Program;
use crate::transform::Substitutions;
use crate::{platform, text, yaml};

const PLUGIN: &str = "devloop-filter";
/// Helm splits a plugin's command at spaces but not the variables in it.
const PROGRAM_VARIABLE: &str = "HELM_FILTER_PROGRAM";

/// What one run of devloop tells the one that Helm starts.
#[derive(Serialize, Deserialize)]
struct Instructions {
    substitutions: Substitutions,
    images: Vec<(String, String)>,
    /// The user's own post-renderer with its arguments. Helm takes only one, so devloop runs it.
    first: Vec<String>,
}

/// Makes the call pass its manifests through `substitutions`. Its files go into `scratch`.
pub async fn attach(
    call: &mut Call,
    substitutions: &Substitutions,
    helm: &Helm,
    scratch: &Path,
) -> Result<()> {
    let mut args = call.args.clone();
    let mut first = take_values(&mut args, "--post-renderer");
    let is_program = first
        .first()
        .map(|name| which::which_in(name, std::env::var_os("PATH"), &call.dir).is_ok());
    let takes_only_plugins = helm.major_version().await? >= 4;
    match is_program {
        Some(true) if takes_only_plugins => {}
        _ if substitutions.is_empty() => return Ok(()),
        Some(false) => {
            return Err(Error::new(format!(
                "the post-renderer `{}` is not a program",
                first.join(" ")
            ))
            .hint("name an executable: devloop runs it before it puts in images and labels"));
        }
        _ => {}
    }
    first.extend(take_values(&mut args, "--post-renderer-args"));
    let images = substitutions.images.iter();
    let instructions = Instructions {
        substitutions: substitutions.clone(),
        images: images
            .map(|(name, image)| (name.to_owned(), image.to_string()))
            .collect(),
        first,
    };
    let file = scratch.join("filter.json");
    fs_err::write(&file, json!(instructions).to_string())?;
    let program = std::env::current_exe()?;
    call.args = args;
    if takes_only_plugins {
        let plugins = plugins_with_filter(&helm.plugin_folders().await?, scratch)?;
        call.variables = vec![("HELM_PLUGINS", plugins), (PROGRAM_VARIABLE, program)];
        call.flag("--post-renderer", PLUGIN);
    } else {
        call.flag("--post-renderer", program.to_string_lossy());
    }
    call.flag("--post-renderer-args", "filter");
    call.flag("--post-renderer-args", file.to_string_lossy());
    Ok(())
}

/// A private plugins folder, so that nothing is installed in the user's own. It links to their
/// plugins, because Helm 4 finds no downloader when it is given a list of folders.
fn plugins_with_filter(theirs: &[PathBuf], scratch: &Path) -> Result<PathBuf> {
    let folder = scratch.join("plugins");
    fs_err::create_dir_all(folder.join(PLUGIN))?;
    let manifest = json!({
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": PLUGIN,
        "version": "1.0.0",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": format!("${{{PROGRAM_VARIABLE}}}")}]},
    });
    fs_err::write(
        folder.join(PLUGIN).join("plugin.yaml"),
        manifest.to_string(),
    )?;
    for plugin in theirs
        .iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
    {
        let link = folder.join(plugin.file_name());
        if plugin.path().is_dir() && !link.exists() {
            platform::link_dir(&plugin.path(), &link)?;
        }
    }
    Ok(folder)
}

/// The work of `devloop filter`: Helm's manifests, changed as the file of instructions says.
pub async fn filter(instructions: &Path, mut manifests: String) -> Result<String> {
    let mut instructions: Instructions = serde_json::from_str(&text::read(instructions)?)
        .map_err(|error| Error::new(format!("`filter` is only for Helm to call: {error}")))?;
    for (name, image) in instructions.images {
        let image = Reference::parse(&image)?;
        instructions.substitutions.images.insert(name, image);
    }
    if let Some((program, args)) = instructions.first.split_first() {
        manifests = Program::new(program)
            .args(args)
            .input(manifests)
            .text()
            .await?;
    }
    let edited = documents(&manifests).map(|text| edit(text, &instructions.substitutions));
    edited.collect()
}

/// A document that needs no change stays as Helm wrote it.
fn edit(text: &str, substitutions: &Substitutions) -> Result<String> {
    let at = Location::of_file("(rendered by Helm)");
    // Helm has the last word on what is a valid manifest.
    let Ok(written) = crate::manifest::parse(text, &at) else {
        return Ok(text.to_owned());
    };
    let set = substitutions.parse(text, &at)?.into_iter();
    let edited: Vec<_> = set
        .map(|object| substitutions.apply(&object).unwrap_or(object).body)
        .collect();
    if edited.iter().eq(written.iter().map(|object| &object.body)) {
        return Ok(text.to_owned());
    }
    let source = text.lines().find(|line| line.starts_with("# Source: "));
    let source = source.map(|line| format!("{line}\n")).unwrap_or_default();
    let emitted = edited
        .iter()
        .map(|body| ["---\n", &source, &yaml::emit(body)].concat());
    Ok(emitted.collect())
}
