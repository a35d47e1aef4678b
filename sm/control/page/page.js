// The verdict, tiles and tables, and keeping them fresh.

const REFRESH_MS = 5000, STALE_MS = 12000, MAX_ROWS = 100, EVENTS_PER_PAGE = 20, BUSIEST_ROWS = 10;

let drawnVersion, refreshedAt, olderEvents, eventPage = 0, latestEvents = [];

function showFindings(health) {
	const total = health ? health.critical_count + health.warning_count + health.info_count : 0;

	fillTable("#health", findings.slice(0, MAX_ROWS).map((f, i) =>
		[i + 1, { pill: f.severity }, portName(f.port), portName(f.other_end), f.detail]));
	setText("#health .quiet", total > MAX_ROWS ? `the worst ${MAX_ROWS} of ${total}; search for the others` : "");
	[...$("#health tbody").rows].forEach((row, i) => {
		const { port, other_end } = findings[i];
		row.onpointerenter = () => markLink(newLayer("focus"), spaceKeeper(), [port, other_end], "focus");
		row.onpointerleave = showFound;
	});
}

// Older pages come from one copy of the history, so that they stand still.
function showEvents() {
	const events = [...eventPage ? olderEvents : latestEvents].reverse(), first = eventPage * EVENTS_PER_PAGE;

	fillTable("#events", events.slice(first, first + EVENTS_PER_PAGE).map(e =>
		[localTime(e.time), ["warning", "error"].includes(e.level) ? { pill: e.level } : "", e.message]));
	$("#newer").disabled = !eventPage;
	$("#older").disabled = first + EVENTS_PER_PAGE >= events.length;
}

async function turnPage(by) {
	if (!eventPage)
		olderEvents = (await get("history")).events;
	eventPage += by;
	showEvents();
}

function standingOf(peer) {
	if (!peer.answers)
		return "does not answer";
	return [peer.state, peer.in_step ? "in step" : "not in step",
		peer.lag_seconds >= 1 && `${duration(peer.lag_seconds)} behind`,
		peer.same_configuration === false && "its configuration differs"].filter(Boolean).join(", ");
}

function hostTile({ host_ports, aggregation_nodes, host_ports_down }) {
	const up = host_ports.total - aggregation_nodes, idle = host_ports.total - host_ports.active;
	const notes = [host_ports_down && `${host_ports_down} down, listed below`, idle && `${idle} not active`].filter(Boolean);
	const besides = aggregation_nodes ? `; and ${count(aggregation_nodes, "aggregation node")}` : "";

	return ["Host ports", host_ports_down ? `${up} of ${up + host_ports_down}` : up,
		(notes.join(", ") || "all active") + besides, notes.length ? "warning" : ""];
}

function tilesOf(status) {
	const { links, switches, switches_lost: lost } = status;
	const managers = status.other_managers.map(peer =>
		[`Manager at ${portName(peer.manager)}`, peer.answers ? peer.state : "silent", standingOf(peer),
			peer.answers ? "" : "critical"]);

	if (!("engine" in status))
		return managers;
	return [
		["Switches", lost ? `${switches} of ${switches + lost}` : switches,
			lost ? `${lost} lost` : `${count(status.lids, "LID")} in use`, lost ? "critical" : ""],
		hostTile(status),
		links.active === links.total ? ["Links", links.total, "all that are up are active"] :
			["Links", links.total, `${links.total - links.active} not active`, "warning"],
		["Routing", status.engine, `planned in ${duration(status.last_plan_seconds)}`],
		status.convergences ? ["Last convergence", duration(status.last_convergence_seconds),
			`${duration(status.since_last_convergence_seconds)} ago`] : ["Last convergence", "none", ""],
		...managers.length ? managers : [["Other managers", 0, "no standby"]],
	];
}

// Each returns a style, the verdict, and what more there is to say.

function verdictWithoutFabric(status, refusal) {
	const master = status.other_managers.find(peer => peer.state === "master");

	if (status.alarm)
		return ["critical", "alarm", status.alarm];
	if (status.state !== "standby")
		return ["critical", "fabric not seen", refusal];
	if (!master?.answers)
		return ["critical", "the master does not answer"];
	return ["info", "standby", `The fabric's health is known to the master, at ${portName(master.manager)}.`];
}

// It is good exactly when "ibsmctl health --check" succeeds.
function verdictOf(status, health) {
	const unread = health.expected_topology_error && `The cabling is not compared: ${health.expected_topology_error}`;
	const unknown = [health.counters_age_seconds === null && "counters not read yet",
		!status.converged && "still converging"].filter(Boolean);
	const counts = [health.alarm && "alarm", health.critical_count && `${health.critical_count} critical`,
		health.warning_count && count(health.warning_count, "warning"), unread && "cabling not compared"];
	const banner = [health.alarm, unread, status.routing_warning].filter(Boolean).join(" ");

	if (health.needs_attention)
		return [health.alarm || health.critical_count ? "critical" : "warning",
			[...counts.filter(Boolean), ...unknown].join(", "), banner];
	return ["good", unknown.length ? `no problem so far; ${unknown.join(", ")}` : "healthy", banner];
}

function showVerdict([style, words, banner]) {
	$("#verdict").className = `pill ${style}`;
	setText("#verdict", words);
	Object.assign($("#banner"), { hidden: !banner, className: `banner ${style === "good" ? "warning" : style}` });
	setText("#banner", banner ?? "");
	document.title = `${words} - InfiniBand subnet`;
}

function showStatus(status) {
	setText("#manager", [status.state + (status.local_port ? ` at ${portName(status.local_port)}` : ""),
		`ibsmd ${status.version}`].join(" \u00b7 "));
	fill($("#tiles"), tilesOf(status), ([title, value, note, style = ""]) =>
		html("div", "", html("dt", "", title), html("dd", "", value.toLocaleString("en"), html("small", style, note))));
}

function showStale(why) {
	document.body.className = "stale";
	showVerdict(["critical", "stale", `The daemon does not answer${why}. What is shown may be out of date.`]);
}

function showAge() {
	const age = performance.now() - refreshedAt;

	setText("#age", refreshedAt ? `updated ${Math.round(age / 1000)} s ago` : "");
	if (age > STALE_MS && !document.body.className)
		showStale("");
}

// The daemon refuses some routes while it is not routing the fabric.
function refusedAs(otherwise) {
	return failure => {
		if (!failure.isRefusal)
			throw failure;
		return { ...otherwise, refusal: failure.message };
	};
}

async function refreshMap(status, health) {
	const version = [health.refusal, status.convergences, status.switch_names_read, status.switches,
		status.switches_lost, status.links?.total].join();

	if (version === drawnVersion) {
		drawMarks();
		return;
	}
	const topology = await get("topology", LONG_PATIENCE_MS).catch(refusedAs({ switches: [], lost_switches: [] }));
	loadSwitches(topology);
	drawMap();
	drawnVersion = topology.refusal && !health.refusal ? undefined : version;
}

async function refresh() {
	const [status, health, drained, log, busy] = await Promise.all([get("status"),
		get("health").catch(refusedAs({ findings: [] })), get("drains"), get("events"),
		get("busiest").catch(refusedAs({ links: [] }))]);

	[findings, drains, latestEvents, busiest] = [health.findings, drained.drains, log.events, busy.links];
	refreshedAt = performance.now();
	document.body.className = "";
	showAge();
	showVerdict(health.refusal ? verdictWithoutFabric(status, health.refusal) : verdictOf(status, health));
	showStatus(status);
	showFindings(!health.refusal && health);
	fillTable("#drains", drains.slice(0, MAX_ROWS).map(d => [d.kind, portName(d.at), portName(d.other_end),
		d.state === "in-use" ? { pill: d.state } : d.state, localTime(d.since)]));
	fillTable("#busiest", busiest.filter(link => link.use_percent >= 1).slice(0, BUSIEST_ROWS).map(link =>
		[portName(link.from), portName(link.to), link.speed, percent(link.use_percent)]));
	showEvents();
	await Promise.all([refreshMap(status, health), refreshPorts()]);
}

async function keepFresh() {
	try {
		await refresh();
	} catch (failure) {
		showStale(` (${failure.message})`);
	}
	setTimeout(keepFresh, REFRESH_MS);
}

$("#find").oninput = search;
$("#older").onclick = () => turnPage(1);
$("#newer").onclick = () => turnPage(-1);
addEventListener("resize", drawMap);
matchMedia("(prefers-color-scheme: dark)").onchange = drawMap;
setInterval(showAge, 1000);
keepFresh();
