// Finding a node, job or partition, and showing a node's ports.

const MAX_FOUND = 50, CATALOGUE_MS = 15000, LONG_PATIENCE_MS = 60000;

let catalogue, cataloguedAt = -Infinity, chosenNode;

function nodeEntry(node) {
	const isSwitch = node.type === "switch";
	return {
		words: [node.name, node.description, node.guid, node.port_guid],
		lid: node.lid,
		onMap: isSwitch ? node.guid : node.cabled_to?.guid,
		row: [node.type, { text: node.name, onclick: () => showPorts(node.name, node.guid) }, node.port_guid,
			`LID ${node.lid}, ${node.state}${isSwitch ? "" : `, on ${portName(node.cabled_to)}`}`],
	};
}

const jobEntry = job => ({
	words: [job.name],
	row: ["job", job.name, "", `${count(job.hosts, "host")}, ${job.pattern}, ${percent(job.line_rate_percent)} of line rate`],
});

const partitionEntry = partition => ({
	words: [partition.name, partition.pkey],
	row: ["partition", partition.name, partition.pkey,
		`${partition.full_ports} full and ${partition.limited_ports} limited ports`],
});

const missingEntry = ({ port, other_end, detail }) => ({
	words: [port.node, port.guid],
	onMap: other_end?.guid ?? port.guid,
	row: ["missing", port.node, port.guid, detail + (other_end ? `; it was on ${portName(other_end)}` : "")],
});

async function loadCatalogue() {
	const [{ nodes }, { jobs }, { partitions }] =
		await Promise.all(["nodes", "jobs", "partitions"].map(route => get(route, LONG_PATIENCE_MS)));
	return [...nodes.map(nodeEntry), ...jobs.map(jobEntry), ...partitions.map(partitionEntry)];
}

// 0 if it does not fit, and 2 if exactly.
function fitOf(entry, text) {
	const words = entry.words.map(word => word.toLowerCase());
	if (words.some(word => word === text || word.startsWith(`${text} `)) || `${entry.lid}` === text)
		return 2;
	const digits = text.replaceAll(":", "");
	return words.some(word => word.includes(text) || (word.startsWith("0x") && word.includes(digits))) ? 1 : 0;
}

async function findMatches(text) {
	if (performance.now() - cataloguedAt > CATALOGUE_MS) {
		catalogue = loadCatalogue();
		cataloguedAt = performance.now();
	}
	const missing = findings.filter(f => ["host-down", "switch-lost"].includes(f.problem)).map(missingEntry);
	return [...await catalogue, ...missing].map(entry => [fitOf(entry, text), entry])
		.filter(([fit]) => fit).sort((a, b) => b[0] - a[0]).map(([, entry]) => entry);
}

async function search() {
	const typed = () => $("#find").value.trim().toLowerCase(), text = typed();
	let matches = [], note;

	try {
		matches = text ? await findMatches(text) : [];
		note = matches.length > MAX_FOUND ? `the first ${MAX_FOUND} of ${matches.length}` :
			matches.length ? count(matches.length, "match", "matches") : "no match";
	} catch (failure) {
		note = `the search failed: ${failure.message}`;
		cataloguedAt = -Infinity;
	}
	if (text !== typed())
		return;
	fillTable("#found", matches.slice(0, MAX_FOUND).map(entry => entry.row));
	$("#found").hidden = !text;
	setText("#found .quiet", note);
	foundSwitches = new Set(matches.map(entry => entry.onMap));
	showFound();
}

async function refreshPorts() {
	const node = chosenNode;
	const { links } = node ? await get(`links?node=${node.guid}`).catch(() => ({ links: [] })) : { links: [] };

	if (node !== chosenNode)
		return;
	fillTable("#ports", links.map(link => [link.from.port, portName(link.to),
		link.state === "active" ? link.state : { pill: link.state }, link.speed, percent(link.use_percent)]));
	$("#ports").hidden = !node;
	setText("#ports h2", node ? `Ports of ${node.name}` : "");
	setText("#ports .quiet", node && !links.length ? "none is known" : "");
}

async function showPorts(name, guid) {
	chosenNode = { name, guid };
	await refreshPorts();
	$("#ports").scrollIntoView({ block: "nearest" });
}
