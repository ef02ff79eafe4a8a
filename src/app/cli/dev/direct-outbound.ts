import { CORE_PLUGIN, type Service } from "miniflare";

function hasOutbound(
  service: Service,
): service is Service & { worker: { globalOutbound?: { name?: string } } } {
  return "worker" in service;
}

/** Each Worker then sends straight to wherever its interceptor would have. */
function withoutInterceptors(services: Service[]): Service[] {
  const workers = services.filter(hasOutbound);
  const interceptors = workers.filter(({ name }) => name?.startsWith("outbound:"));
  for (const { worker } of workers) {
    const interceptor = interceptors.find(({ name }) => name === worker.globalOutbound?.name);
    if (interceptor) worker.globalOutbound = interceptor.worker.globalOutbound;
  }
  return services.filter((service) => !interceptors.some((one) => one === service));
}

// Miniflare sends every fetch through a Worker of its own, to mock image resizing, and has no option
// against it. Cloudflare has no such hop, which costs about a tenth of the calls a second.
const { getServices } = CORE_PLUGIN;
CORE_PLUGIN.getServices = async function (options) {
  const made = await getServices.call(this, options);
  return made && "services" in made ? { ...made, services: withoutInterceptors(made.services) } : made;
};
