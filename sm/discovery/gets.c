#include "sm/discovery/gets.h"

#include "sm/subnet/agenda.h"
#include "sm/subnet/sender.h"

static void prompt_done(struct mad_client *client, const struct mad_request *request,
			const struct mad_reply *reply)
{
	struct gets *gets = container_of(client, struct gets, prompt);

	gets->done(gets, client, request, reply);
	agenda_note_read(gets->core->agenda, reply);
}

static void leisurely_done(struct mad_client *client, const struct mad_request *request,
			   const struct mad_reply *reply)
{
	struct gets *gets = container_of(client, struct gets, leisurely);

	gets->done(gets, client, request, reply);
	if (!client->pending)
		agenda_wake(gets->core->agenda);
}

void gets_open(struct gets *gets)
{
	gets->prompt.done = prompt_done;
	gets->leisurely.done = leisurely_done;
	agenda_add_reader(gets->core->agenda, &gets->prompt);
}

void gets_close(struct gets *gets)
{
	agenda_remove_reader(gets->core->agenda, &gets->prompt);
	sender_cancel(gets->core->sender, &gets->prompt);
	sender_cancel(gets->core->sender, &gets->leisurely);
}

void gets_send(struct gets *gets, struct mad_request request, enum urgency urgency)
{
	const struct core *core = gets->core;

	request.method = UMAD_METHOD_GET;
	if (urgency == AT_LEISURE) {
		request.priority = PRIORITY_BACKGROUND;
		sender_submit(core->sender, &gets->leisurely, &request);
		return;
	}
	request.priority = core->view->fabric ? PRIORITY_REPAIR : PRIORITY_DISCOVERY;
	sender_submit(core->sender, &gets->prompt, &request);
}

enum urgency gets_urgency(const struct mad_request *request)
{
	return request->priority == PRIORITY_BACKGROUND ? AT_LEISURE : PROMPTLY;
}
