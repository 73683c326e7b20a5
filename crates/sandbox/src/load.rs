//! Measures the wall time that a session loses to load from outside its sandboxes.

use std::{
    fs,
    num::NonZero,
    thread,
    time::{Duration, Instant},
};

use crate::{
    Side,
    wire::{Frame, TICKS_PER_SECOND},
};

/// The measurement window. It spans enough ticks for CPU times to be accurate.
const WINDOW_DURATION: Duration = Duration::from_millis(250);

/// The totals of one measurement window, in seconds.
#[derive(Clone, Copy, Default)]
struct Window {
    /// The time during which a task of the session was runnable.
    runnable_time: f64,
    /// The CPU time that the runnable tasks would have had on an idle machine.
    cpu_demand: f64,
    cpu_used: f64,
}

impl Window {
    /// Returns the part of `runnable_time` that is caused by external load. Contention among the session's own tasks
    /// adds no delay, because all of `machine_cpu_used` is then the session's.
    fn compute_delay(self, machine_cpu_used: f64) -> f64 {
        let cpu_lost = self.cpu_demand.min(machine_cpu_used) - self.cpu_used;
        if cpu_lost > 0.0 { self.runnable_time * cpu_lost / (self.cpu_used + cpu_lost) } else { 0.0 }
    }
}

pub struct LoadMeter {
    processor_count: u64,
    /// Indexed by `Side`: the runnable task count and the total CPU ticks of the last sample.
    samples: [(u64, u64); 2],
    sampled_at: Instant,
    window: Window,
    window_start: Instant,
    machine_ticks: u64,
    pub total_delay: Duration,
}

impl LoadMeter {
    pub fn new() -> Self {
        Self {
            processor_count: thread::available_parallelism().map_or(1, NonZero::get) as u64,
            samples: Default::default(),
            sampled_at: Instant::now(),
            window: Window::default(),
            window_start: Instant::now(),
            machine_ticks: read_machine_ticks(),
            total_delay: Duration::ZERO,
        }
    }

    /// Resets `total_delay` to zero and starts a new window.
    pub fn restart(&mut self) {
        (self.sampled_at, self.total_delay) = (Instant::now(), Duration::ZERO);
        self.start_window(read_machine_ticks());
    }

    fn start_window(&mut self, machine_ticks: u64) {
        (self.window, self.window_start, self.machine_ticks) = (Window::default(), self.sampled_at, machine_ticks);
    }

    /// `frame` must be a `Load` frame.
    pub fn record_sample(&mut self, side: Side, frame: &Frame) {
        let mut numbers = frame.split_fields().filter_map(|field| str::from_utf8(field).ok()?.parse::<u64>().ok());
        let Some((task_count, ticks)) = numbers.next().zip(numbers.next()) else { return };
        let (_, previous_ticks) = std::mem::replace(&mut self.samples[side as usize], (task_count, ticks));
        let elapsed = std::mem::replace(&mut self.sampled_at, Instant::now()).elapsed().as_secs_f64();
        let busy_count = self.samples[0].0.saturating_add(self.samples[1].0).min(self.processor_count);
        self.window.runnable_time += elapsed * busy_count.min(1) as f64;
        self.window.cpu_demand += elapsed * busy_count as f64;
        self.window.cpu_used += convert_to_seconds(ticks.saturating_sub(previous_ticks));
        if self.window_start.elapsed() >= WINDOW_DURATION {
            let machine_ticks = read_machine_ticks();
            let delay = self.window.compute_delay(convert_to_seconds(machine_ticks.saturating_sub(self.machine_ticks)));
            self.total_delay += Duration::from_secs_f64(delay);
            self.start_window(machine_ticks);
        }
    }
}

fn convert_to_seconds(ticks: u64) -> f64 {
    ticks as f64 / TICKS_PER_SECOND as f64
}

/// The ticks that all processors have spent on anything but `idle` and `iowait`. It includes a hypervisor's `steal`.
fn read_machine_ticks() -> u64 {
    let stat = fs::read_to_string("/proc/stat").unwrap_or_default();
    let columns = stat.split_whitespace().skip(1).take(8).enumerate();
    columns.filter(|(index, _)| !matches!(index, 3 | 4)).filter_map(|(_, ticks)| ticks.parse::<u64>().ok()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compute_delay_counts_only_external_load() {
        for (name, runnable_time, cpu_demand, cpu_used, machine_cpu_used, expected) in [
            ("no external load", 1.0, 1.0, 1.0, 1.0, 0.0),
            ("another processor is busy", 1.0, 1.0, 1.0, 2.0, 0.0),
            ("a quarter of a processor", 1.0, 1.0, 0.25, 2.0, 0.75),
            ("parallel, with half of the machine", 1.0, 2.0, 1.0, 2.0, 0.5),
            ("contention within the session", 1.0, 2.0, 2.0, 2.0, 0.0),
            ("not scheduled on an idle processor", 1.0, 2.0, 1.0, 1.0, 0.0),
            ("sleeping on a busy machine", 0.0, 0.0, 0.0, 2.0, 0.0),
        ] {
            let window = Window { runnable_time, cpu_demand, cpu_used };
            assert_eq!(window.compute_delay(machine_cpu_used), expected, "{name}");
        }
    }
}
