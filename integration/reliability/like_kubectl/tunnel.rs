//! A proxy that leads to one port on loopback, whatever is asked for, and notes each request.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

type Log = Arc<Mutex<String>>;

/// Speaks HTTP and SOCKS5.
pub struct Tunnel {
    pub address: SocketAddr,
    asked: Log,
    _runtime: Runtime,
}

impl Tunnel {
    pub fn to(port: u16, tls: Option<TlsAcceptor>) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let (listener, asked) = (listener.unwrap(), Log::default());
        let (address, log) = (listener.local_addr().unwrap(), asked.clone());
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (tls, log) = (tls.clone(), log.clone());
                tokio::spawn(async move {
                    client.set_nodelay(true)?;
                    match tls {
                        Some(tls) => serve(tls.accept(client).await?, port, log).await,
                        None => serve(client, port, log).await,
                    }
                });
            }
        });
        Self {
            address,
            asked,
            _runtime: runtime,
        }
    }

    /// What clients asked for since the last call.
    pub fn asked(&self) -> String {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

async fn serve(client: impl AsyncRead + AsyncWrite + Unpin, port: u16, log: Log) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    server.set_nodelay(true)?;
    let mut asked = String::new();
    if client.fill_buf().await?.first() == Some(&5) {
        asked = socks5(&mut client).await?;
    } else {
        while !asked.ends_with("\r\n\r\n") && client.read_line(&mut asked).await? > 0 {}
        if asked.starts_with("CONNECT ") {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        } else {
            // A Go server takes a request for a whole URL as it is.
            server.write_all(asked.as_bytes()).await?;
        }
    }
    log.lock().unwrap().push_str(&asked);
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

/// Gives the login and the destination as they were sent.
async fn socks5(client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<String> {
    const WITH_LOGIN: u8 = 2;
    let (mut message, mut asked) = ([0; 512], Vec::new());
    let length = client.read(&mut message).await?;
    if message[2..length].contains(&WITH_LOGIN) {
        client.write_all(&[5, WITH_LOGIN]).await?;
        client.read_buf(&mut asked).await?;
        client.write_all(&[1, 0]).await?;
    } else {
        client.write_all(&[5, 0]).await?;
    }
    let length = client.read(&mut message).await?;
    asked.extend(&message[..length]);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(String::from_utf8_lossy(&asked).into_owned())
}
