use std::{
    fs,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use tempfile::TempDir;

use crate::{port::Port, run_command};

const NOBODY_UID: u32 = 65534;

/// A temporary PostgreSQL server for one test.
pub struct Postgres {
    pub url: String,
    directory: TempDir,
    _port: Port,
}

impl Postgres {
    pub fn start() -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), Port::reserve());
        // PostgreSQL refuses to run as root.
        if directory.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(&directory, Some(NOBODY_UID), Some(NOBODY_UID)).unwrap();
        }
        let options = format!("-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=", port.number);
        let postgres =
            Self { url: format!("postgres://oracle@127.0.0.1:{}/postgres", port.number), directory, _port: port };
        for arguments in [
            &["init", "-o", "--username oracle --auth trust --no-sync --no-locale --encoding UTF8"][..],
            &["start", "--wait", "--timeout", "300", "--log", "log", "-o", &options],
        ] {
            let output = run_command(postgres.build_pg_ctl_command().args(arguments));
            assert_eq!(output.status, 0, "{output:#?}");
        }
        postgres
    }

    fn build_pg_ctl_command(&self) -> Command {
        // Debian installs `pg_ctl` outside `PATH`.
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian_pg_ctl =
            versions.map(|version| version.path().join("bin/pg_ctl")).filter(|path| path.exists()).max();
        let mut command = Command::new(debian_pg_ctl.unwrap_or(PathBuf::from("pg_ctl")));
        let owner = self.directory.path().metadata().unwrap();
        command.uid(owner.uid()).gid(owner.gid()).current_dir(&self.directory).args(["--pgdata", "data"]);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.build_pg_ctl_command().args(["stop", "--mode", "immediate"]).output();
    }
}
