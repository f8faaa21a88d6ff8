---
# From `collector invite`.
clfleet_agent_join_string: "{{ lookup('ansible.builtin.env', 'CLFLEET_JOIN') }}"
# One of these: what pip installs, such as a git URL; or a folder on the controller that holds the
# wheels of clfleet and of all that it needs, for machines with no internet.
clfleet_agent_source: ""
clfleet_agent_wheels: ""
clfleet_agent_name: "{{ inventory_hostname }}"
clfleet_agent_labels: {}
clfleet_agent_baseline: true
# Further options of `agent serve`, as in a shell.
clfleet_agent_options: ""
# 3.15 or later, with its venv module.
clfleet_agent_python: python3
