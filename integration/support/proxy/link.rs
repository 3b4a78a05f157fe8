//! One connection as a network would carry it: late, and perhaps not at all.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

const BUFFER_BYTES: usize = 1 << 18;

/// It may change while a connection is open.
pub type RoundTrip = Arc<Mutex<Duration>>;

#[derive(Clone, Default)]
pub struct Link {
    cut: CancellationToken,
    frozen: CancellationToken,
}

impl Link {
    /// The link, and the server's end of it.
    pub fn over(mut socket: TcpStream, round_trip: RoundTrip) -> (Self, DuplexStream) {
        let (link, (near, far)) = (Self::default(), tokio::io::duplex(BUFFER_BYTES));
        let Self { cut, frozen } = link.clone();
        let _ = socket.set_nodelay(true);
        tokio::spawn(async move {
            let (from_client, to_client) = socket.split();
            let (mut from_server, mut to_server) = tokio::io::split(near);
            let one_way = || *round_trip.lock().unwrap() / 2;
            let carry = async {
                // The TCP handshake.
                sleep_until(Instant::now() + one_way() * 2).await;
                tokio::join!(
                    delay(from_client, &mut to_server, one_way),
                    delay(&mut from_server, to_client, one_way),
                )
            };
            tokio::select! {
                biased;
                () = cut.cancelled() => {}
                () = frozen.cancelled() => cut.cancelled().await,
                _ = carry => {}
            }
        });
        (link, far)
    }

    pub fn cut(&self) {
        self.cut.cancel();
    }

    pub fn freeze(&self) {
        self.frozen.cancel();
    }
}

async fn delay(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    by: impl Fn() -> Duration,
) {
    let (sender, mut in_transit) = unbounded_channel();
    let receive = async move {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let _ = sender.send((Instant::now() + by(), buffer[..length].to_vec()));
        }
    };
    let deliver = async {
        while let Some((due, bytes)) = in_transit.recv().await {
            // A timer rounds up to the next millisecond, even when it is due already.
            if due > Instant::now() {
                sleep_until(due).await;
            }
            if to.write_all(&bytes).await.is_err() {
                break;
            }
        }
        let _ = to.shutdown().await;
    };
    tokio::join!(receive, deliver);
}
