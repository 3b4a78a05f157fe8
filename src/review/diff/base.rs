//! Compares the working tree's render with a git revision's.

use std::sync::Arc;

use super::revision::Checkout;
use crate::compare::{Comparison, pair};
use crate::config::{self, Project, Selection};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::image::Images;
use crate::manifest::Object;
use crate::render::{Rendered, Renderer};

/// `project` was loaded by `selection`. Both sides get the same images and flags.
pub async fn against_revision(
    revision: &str,
    project: &Project,
    selection: &Selection,
    images: &Images,
    mut renderer: Renderer,
    reporter: &Reporter,
) -> Result<Vec<Comparison>> {
    if !project.file.is_absolute() {
        return Err(Error::new(
            "`--base` needs a config that is a file in the repository",
        ));
    }
    let (checkout, after) = tokio::join!(
        Checkout::new(project.file.parent().unwrap_or(&project.dir), revision),
        renderer.render(project, images, reporter),
    );
    let (checkout, after) = (checkout?, after?);
    checkout.lend_ignored_files(&renderer.inputs()).await?;
    let before = render_in(&checkout, project, selection, images, renderer).await;
    let before = before.map_err(|error| checkout.explain(&error, revision))?;
    Ok(pair(before, objects(&after)))
}

async fn render_in(
    checkout: &Checkout,
    current: &Project,
    selection: &Selection,
    images: &Images,
    renderer: Renderer,
) -> Result<Vec<Object>> {
    // The working tree has had its warnings, and the past cannot be mended.
    let quiet = Reporter::default();
    let file = selection.file.as_ref().map(|file| current.dir.join(file));
    let selection = Selection {
        dir: checkout.path(&current.dir),
        file: file.map(|file| checkout.path(&crate::location::absolute(file))),
        ..selection.clone()
    };
    let (project, looked_for) = config::load(&selection, &quiet).await;
    // The project is new since then.
    if !looked_for.iter().any(|file| file.exists()) {
        return Ok(Vec::new());
    }
    let project = project?;
    project.check_support(&[config::Stage::Render], &quiet)?;
    let mut renderer = renderer.for_another_checkout();
    Ok(objects(&renderer.render(&project, images, &quiet).await?))
}

fn objects(rendered: &Rendered) -> Vec<Object> {
    rendered.objects().map(Arc::as_ref).cloned().collect()
}
