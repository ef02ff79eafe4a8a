export interface MetricSample {
  labels?: Record<string, string | number>;
  value: number;
  /** A histogram's `_bucket`, `_sum` or `_count`. */
  suffix?: string;
}

export interface Metric {
  /** Without `countersign_`. */
  name: string;
  type: "counter" | "gauge" | "histogram";
  help: string;
  samples: MetricSample[];
}

export const EXPOSITION_TYPE = "text/plain; version=0.0.4; charset=utf-8";

function sampleLine(name: string, { labels = {}, value, suffix = "" }: MetricSample): string {
  const pairs = Object.entries(labels).map(
    ([label, text]) => `${label}="${String(text).replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`,
  );
  return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
}

/** Prometheus's text format. */
export function exposition(metrics: Metric[]): string {
  return metrics
    .map(({ name: short, type, help, samples }) => {
      const name = `countersign_${short}`;
      return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${samples.map((sample) => sampleLine(name, sample)).join("")}`;
    })
    .join("");
}
