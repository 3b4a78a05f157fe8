//! `ports` and `expose`.

use std::net::IpAddr;

use super::Reader;
use super::field::{Field, Section};
use crate::error::Result;
use crate::init::generate::dockerfiles::exposed;
use crate::init::generate::service::{Port, Service};
use crate::init::generate::units::{port_range, with_protocol};

const FORM: &str =
    "ports from 1 to 65535, as in 8080:80, 127.0.0.1:53:53/udp or 8000-8010:8000-8010";

impl Reader<'_> {
    pub(super) fn ports(&mut self, section: &mut Section, service: &mut Service) -> Result<()> {
        for item in section.take("ports").items() {
            let ports = match item.is_single() {
                true => item.parsed(FORM, published)?,
                false => Some(self.long_port(&item)?),
            };
            service.ports.extend(ports.into_iter().flatten());
        }
        for item in section.take("expose").items() {
            let ports = item.parsed("a port or a range of ports", exposed)?;
            service.ports.extend(ports.into_iter().flatten());
        }
        Ok(())
    }

    fn long_port(&mut self, item: &Field) -> Result<Vec<Port>> {
        let mut section = item.section()?;
        let mut text = |key| section.take(key).text().map(Option::unwrap_or_default);
        let (address, local, target) = (text("host_ip")?, text("published")?, text("target")?);
        let protocol = section.take("protocol").text()?;
        let protocol = protocol.as_deref().unwrap_or("tcp");
        section.skip(&["name", "mode", "app_protocol"]);
        self.leave_out(section);
        let ports = published(&format!("{address}:{local}:{target}/{protocol}"));
        ports.ok_or_else(|| {
            item.needs(
                "a `target` from 1 to 65535, and a valid `published`, `host_ip` and `protocol`",
            )
        })
    }
}

/// `[[address:]local:]port[/protocol]`, where ports may be ranges.
fn published(text: &str) -> Option<Vec<Port>> {
    let (text, protocol) = with_protocol(text)?;
    let mut parts = text.rsplitn(3, ':');
    let numbers = port_range(parts.next()?)?;
    // Docker would choose a port. The container's own is easier to find.
    let locals = match parts.next() {
        None | Some("" | "0") => numbers.clone(),
        Some(text) => port_range(text)?,
    };
    let address = match parts.next() {
        None | Some("" | "127.0.0.1") => None,
        Some(text) => Some(
            text.trim_matches(['[', ']'])
                .parse::<IpAddr>()
                .ok()?
                .to_string(),
        ),
    };
    let port = |(number, local)| Port {
        number,
        protocol,
        local: Some(local),
        address: address.clone(),
    };
    let is_matched = numbers.len() == locals.len() || numbers.len() == 1;
    is_matched.then(|| numbers.zip(locals).map(port).collect())
}
