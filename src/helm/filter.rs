//! Puts built images and labels into what Helm rendered.
//!
//! Where `helm` itself applies a release, devloop does so as its post-renderer.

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
use crate::{platform, yaml};

const PLUGIN: &str = "devloop-filter";
/// Helm splits a plugin's command at spaces but not the variables in it.
const PROGRAM_VARIABLE: &str = "HELM_FILTER_PROGRAM";
/// The instructions can hold the values of `--set`, so they are not written to a file.
const INSTRUCTIONS_VARIABLE: &str = "HELM_FILTER_INSTRUCTIONS";

/// What one run of devloop tells the one that Helm starts.
#[derive(Serialize, Deserialize)]
struct Instructions {
    substitutions: Substitutions,
    images: Vec<(String, String)>,
    /// The user's own post-renderer with its arguments. Helm takes only one, so devloop runs it.
    first: Vec<String>,
    /// For `debug`, the file that says what is in the images, which is too much for a variable.
    debugged_images: Option<PathBuf>,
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
    match is_program {
        Some(true) => {}
        _ if substitutions.is_empty() => return Ok(()),
        Some(false) => {
            let message = format!("the post-renderer `{}` is not a program", first.join(" "));
            return Err(Error::new(message)
                .hint("name an executable: devloop runs it before it puts in images and labels"));
        }
        None => {}
    }
    first.extend(take_values(&mut args, "--post-renderer-args"));
    let images = substitutions.images.iter();
    let mut debugged_images = None;
    if let Some(debugging) = &substitutions.debugging {
        let file = debugged_images.insert(scratch.join("images.json"));
        fs_err::write(file, json!(debugging.images).to_string())?;
    }
    let instructions = Instructions {
        debugged_images,
        substitutions: substitutions.clone(),
        images: images
            .map(|(name, image)| (name.to_owned(), image.to_string()))
            .collect(),
        first,
    };
    let instructions = json!(instructions).to_string();
    (call.variables).push((INSTRUCTIONS_VARIABLE, instructions.into()));
    let program = std::env::current_exe()?;
    call.args = args;
    // Helm 4 takes only plugins as post-renderers.
    if helm.major_version().await? >= 4 {
        let plugins = plugins_with_filter(&helm.plugin_folders().await?, scratch)?;
        (call.variables).extend([("HELM_PLUGINS", plugins), (PROGRAM_VARIABLE, program)]);
        call.flag("--post-renderer", PLUGIN);
    } else {
        call.flag("--post-renderer", program.to_string_lossy());
    }
    call.flag("--post-renderer-args", "filter");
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

/// Whether this process was started by a `helm` that devloop runs.
pub fn is_filtering_for_devloop() -> bool {
    std::env::var_os(INSTRUCTIONS_VARIABLE).is_some()
}

/// The work of such a process: Helm's manifests, changed as the instructions say.
pub async fn filter(mut manifests: String) -> Result<String> {
    let instructions = std::env::var(INSTRUCTIONS_VARIABLE).unwrap_or_default();
    let mut instructions: Instructions = serde_json::from_str(&instructions).map_err(|_| {
        Error::new(format!(
            "{INSTRUCTIONS_VARIABLE} is only for devloop to set"
        ))
    })?;
    for (name, image) in instructions.images {
        let image = Reference::parse(&image)?;
        instructions.substitutions.images.insert(name, image);
    }
    let debugging = instructions.substitutions.debugging.as_mut();
    if let Some((debugging, file)) = debugging.zip(instructions.debugged_images) {
        let images = serde_json::from_slice(&fs_err::read(file)?);
        debugging.images = images.map_err(|error| Error::new(error.to_string()))?;
    }
    if let Some((program, args)) = instructions.first.split_first() {
        manifests = post_render(program, args, manifests).await?;
    }
    substitute(&manifests, &instructions.substitutions)
}

/// Passes manifests through a user's program.
pub async fn post_render(program: &str, args: &[String], manifests: String) -> Result<String> {
    let had_manifests = !manifests.trim().is_empty();
    // It may call `devloop filter` itself, which must not then start it again.
    let post_renderer = Program::new(program).without_env(INSTRUCTIONS_VARIABLE);
    let printed = post_renderer.args(args).input(manifests).text().await?;
    // Helm would take this for a chart without objects, and delete them all.
    if had_manifests && printed.trim().is_empty() {
        let message = format!("the post-renderer `{program}` printed nothing");
        return Err(Error::new(message));
    }
    Ok(printed)
}

pub fn substitute(manifests: &str, substitutions: &Substitutions) -> Result<String> {
    if substitutions.is_empty() {
        return Ok(manifests.to_owned());
    }
    let edited = documents(manifests).map(|text| edit(text, substitutions));
    edited.collect()
}

/// A document that needs no change stays as Helm wrote it.
fn edit(text: &str, substitutions: &Substitutions) -> Result<String> {
    let at = Location::of_file("(rendered by Helm)");
    // Helm has the last word on what is a valid manifest.
    let Ok(written) = crate::manifest::parse(text, &at) else {
        return Ok(text.to_owned());
    };
    let set = match substitutions.setters.0.is_empty() {
        true => written.clone(),
        false => substitutions.parse(text, &at)?,
    };
    let edited: Vec<_> = (set.into_iter())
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
