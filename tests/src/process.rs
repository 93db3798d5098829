//! Processes and folders that do not outlive this process, however it ends.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::TempDir;

/// A shell that runs a script when this process dies, which closes its standard input.
/// Destructors are not enough: they run neither for a static nor after a signal.
struct Executor(Child);

impl Executor {
    fn new(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("read _; {script}"), "sh"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of the Ctrl-C that ends the tests.
            .process_group(0)
            .spawn();
        Self(shell.expect("a shell starts"))
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A child process that is killed when this is dropped.
pub struct Process {
    pub child: Child,
    executor: Option<Executor>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let executor = Executor::new(r#"kill -9 "$1""#, child.id().to_string());
        Self { child, executor: Some(executor) }
    }

    pub fn ended(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the process is our child")?;
        // Its id is now free for another process.
        self.executor = None;
        Some(status)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.executor = None;
        let _ = self.child.wait();
    }
}

/// A temporary folder.
pub struct Folder {
    directory: TempDir,
    _executor: Executor,
}

impl Folder {
    #[expect(clippy::new_without_default, reason = "it makes a folder on disk")]
    pub fn new() -> Self {
        let directory = TempDir::with_prefix("kubectl-cleanup-").expect("a temporary folder");
        // The second try comes after the processes that write there were killed.
        let _executor = Executor::new(r#"rm -rf "$1"; sleep 1; rm -rf "$1""#, directory.path());
        Self { directory, _executor }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> std::path::PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().expect("a file has a folder"))
            .and_then(|()| std::fs::write(&path, contents))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }
}
