//! Whether and where `dev` serves its page.

use crate::api::{Handle, Page};
use crate::error::Error;
use crate::event::Reporter;

#[derive(clap::Args)]
#[command(next_help_heading = "The page")]
pub struct PageFlags {
    /// Serve a page on this machine that shows and steers the loop
    #[arg(long, default_value_t = true)]
    page: bool,
    /// The page's port; by default, or if it is busy, a free one
    #[arg(long, value_name = "PORT")]
    page_port: Option<u16>,
}

impl PageFlags {
    /// Prints the page's address. `dev` goes on without a page that cannot be served.
    pub async fn serve(&self, handle: &Handle, reporter: &Reporter) -> Option<Page> {
        if !self.page {
            if self.page_port.is_some() {
                let text = "--page-port has no effect, as the page is turned off";
                reporter.warn(Error::new(text));
            }
            return None;
        }
        let served = Page::serve(handle.clone(), self.page_port.unwrap_or(0), reporter).await;
        let warn = |error: Error| reporter.warn(error.about("there is no page"));
        let page = served.map_err(warn).ok()?;
        reporter.notice(format!("The page is at {}", page.address()));
        handle.set_page(page.address());
        Some(page)
    }
}
