//! Carries one local connection to a pod's port and back.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::ReadHalf;
use tokio::sync::SetOnce;

use crate::cluster::Cluster;
use crate::cluster::socket::{CHUNK, Socket, Writer};
use crate::error::{Error, Result};
use crate::observe::pod::Pod;

const DATA: u8 = 0;
/// The protocol cannot pass on that a client has finished sending, so its answer gets this long
/// between parts.
const LINGER: Duration = Duration::from_secs(2);

pub async fn relay(cluster: &Cluster, mut local: TcpStream, pod: &Pod, port: u16) -> Result<()> {
    let request = pod.subresource("portforward").query("ports", port);
    let Socket {
        mut writer,
        mut reader,
        ..
    } = Socket::open(cluster, &request).await?;
    local.set_nodelay(true)?;
    let (from_local, mut to_local) = local.split();
    let all_sent = SetOnce::new();
    let upward = async {
        send_all(from_local, &mut writer).await;
        let _ = all_sent.set(());
        std::future::pending().await
    };
    let downward = async {
        // Each of the two channels opens with the port's number.
        let (mut opened, mut has_answered) = ([false; 2], false);
        loop {
            let message = tokio::select! {
                message = reader.next() => message,
                () = async { all_sent.wait().await; tokio::time::sleep(LINGER).await } => None,
            };
            let Some((channel, data)) = message else {
                return Ok(());
            };
            if !std::mem::replace(&mut opened[usize::from(channel != DATA)], true) {
                continue;
            }
            match channel {
                DATA if to_local.write_all(&data).await.is_ok() => has_answered = true,
                // A reset after data has flowed is not reported; the client sees it.
                _ if has_answered || channel == DATA => return Ok(()),
                _ => return Err(Error::new(String::from_utf8_lossy(&data).trim())),
            }
        }
    };
    tokio::select! {
        outcome = upward => outcome,
        outcome = downward => outcome,
    }
}

async fn send_all(mut local: ReadHalf<'_>, writer: &mut Writer) {
    let mut buffer = vec![0; CHUNK];
    loop {
        let length = tokio::select! {
            read = local.read(&mut buffer) => read.unwrap_or(0),
            _ = writer.keep_alive() => 0,
        };
        if length == 0 || writer.send(DATA, &buffer[..length]).await.is_err() {
            return;
        }
    }
}
