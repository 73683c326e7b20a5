//! Runs diagnostic probes in a real sandbox, to detect misconfiguration before any submission is graded.

use serde::Serialize;

use tranchelock_sandbox::{
    Process, Session, Side,
    wire::{EXCLUSIVE, Kind, SpawnFailure},
};

use crate::{
    Grader, Isolation, Limits,
    runners::Abort,
    runtime::{self, Toolchain},
};

#[derive(Clone, Debug, Serialize)]
pub struct DiagnosticReport {
    /// True if every required probe in `findings` succeeded.
    pub ok: bool,
    pub isolation: Isolation,
    pub findings: Vec<ProbeResult>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProbeResult {
    pub name: String,
    pub ok: bool,
    /// False for an optional capability, which only some suites need.
    pub required: bool,
    pub detail: String,
}

/// Probe names, each with a shell command that exits with status 0 in a correctly isolated sandbox.
const PROBES: [(&str, &str); 4] = [
    ("seccomp filter", "grep '^Seccomp:.*2' /proc/self/status"),
    ("no capabilities", "grep '^CapEff:.0*$' /proc/self/status"),
    (
        "no network",
        "! grep -v -e '|' -e 'lo:' -e ':  *0  *0 ' /proc/net/dev && ! grep -v -e ^Iface -e ^lo /proc/net/route",
    ),
    ("read-only system", "test ! -w /usr/bin && test ! -w /"),
];
const PYTEST_PROBE: &str =
    "python3 -c 'import sys, pytest; print(\"Python\", sys.version.split()[0], \"pytest\", pytest.__version__)'";

impl Grader {
    pub fn run_diagnostics(&self) -> DiagnosticReport {
        let isolation = self.get_isolation();
        let mut findings = Vec::new();
        let mut run_probe = |name: &str, runtime: &str, script: &str, required: bool| {
            let (ok, detail) = self
                .run_script(runtime, "python3", script)
                .unwrap_or_else(|Abort(reason, detail)| (false, format!("{reason}: {detail}")));
            findings.push(ProbeResult { name: name.into(), ok, required, detail });
            ok
        };
        let has_started = run_probe("a sandbox starts", runtime::DEFAULT_NAME, "true", true);
        if has_started {
            for (name, script) in PROBES {
                run_probe(
                    name,
                    runtime::DEFAULT_NAME,
                    &format!("({script}) >/dev/null"),
                    isolation != Isolation::LocalDev,
                );
            }
            for runtime in self.list_runtimes() {
                if runtime == runtime::DEFAULT_NAME
                    || run_probe(&format!("runtime {runtime} starts"), &runtime, "true", true)
                {
                    run_probe(&format!("runtime {runtime} has pytest"), &runtime, PYTEST_PROBE, false);
                }
            }
        }
        for (runtime, versions) in self.probe_toolchains().into_iter().filter(|_| has_started) {
            findings.extend(Toolchain::ALL.map(|toolchain| {
                let version = versions.get(&toolchain.to_string());
                let (name, detail) =
                    (format!("runtime {runtime} has {toolchain}"), version.cloned().unwrap_or_default());
                ProbeResult { name, ok: version.is_some(), required: false, detail }
            }));
        }
        DiagnosticReport { ok: findings.iter().all(|finding| finding.ok || !finding.required), isolation, findings }
    }

    /// Runs `script` with the toolchain of `program`. Returns whether it exited with 0, and its last output line.
    pub(crate) fn run_script(&self, runtime: &str, program: &str, script: &str) -> Result<(bool, String), Abort> {
        let mut session = Session::start(&self.build_sandbox_plan(runtime, Limits::default(), &[program]), None)?;
        session.wait_until_ready()?;
        session.spawn_process(Side::Submission, 1, Process::new(EXCLUSIVE, &["sh", "-c", script]));
        loop {
            let (_, frame) = session.receive_frame()?;
            match frame.kind {
                Kind::Exit => {}
                Kind::SpawnFailed => session.append_log(SpawnFailure::from_frame(&frame).message),
                _ => session.append_log(&frame.body),
            }
            if matches!(frame.kind, Kind::Exit | Kind::SpawnFailed) {
                return Ok((frame.body == b"0", session.take_log().lines().last().unwrap_or_default().into()));
            }
        }
    }
}
