---
- name: Check the variables
  ansible.builtin.assert:
    that: (clfleet_agent_source | length > 0) != (clfleet_agent_wheels | length > 0)
    fail_msg: Set either clfleet_agent_source or clfleet_agent_wheels.
    quiet: true

- name: Make the groups that own GPUs
  ansible.builtin.group:
    name: "{{ item }}"
    system: true
  loop: [render, video]

- name: Make the user
  ansible.builtin.user:
    name: clfleet-agent
    system: true
    groups: [render, video]
    home: /var/lib/clfleet/agent
    create_home: false
    shell: /usr/sbin/nologin

- name: Make the folders
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ item.owner }}"
    group: "{{ item.owner }}"
    mode: "{{ item.mode }}"
  loop:
    - { path: /var/lib/clfleet, owner: root, mode: "0755" }
    - { path: /var/lib/clfleet/agent, owner: clfleet-agent, mode: "0700" }

- name: Copy the wheels
  ansible.builtin.copy:
    src: "{{ clfleet_agent_wheels }}/"
    dest: /opt/clfleet-wheels/
    mode: "0644"
    directory_mode: "0755"
  when: clfleet_agent_wheels | length > 0

- name: Install clfleet
  ansible.builtin.pip:
    name: "{{ clfleet_agent_source or 'clfleet' }}"
    extra_args: "--upgrade {{ '--no-index --find-links /opt/clfleet-wheels' if clfleet_agent_wheels else '' }}"
    virtualenv: /opt/clfleet
    virtualenv_command: "{{ clfleet_agent_python }} -m venv"
    umask: "0022"
  notify: Restart the agent

- name: Join the fleet
  ansible.builtin.command:
    argv: >-
      {{ ['runuser', '-u', 'clfleet-agent', '--', '/opt/clfleet/bin/agent', 'join', '-',
          '--state=/var/lib/clfleet/agent', '--name=' ~ clfleet_agent_name]
         + (clfleet_agent_labels.items() | map('map', 'string') | map('join', '=') | map('regex_replace', '^', '--label=') | list)
         + ([] if clfleet_agent_baseline | bool else ['--no-baseline']) }}
    stdin: "{{ clfleet_agent_join_string }}"
    chdir: /
    creates: /var/lib/clfleet/agent/credential.json
  register: clfleet_agent_joined
  failed_when: false
  no_log: true

- name: Say why joining failed
  ansible.builtin.fail:
    msg: "{{ clfleet_agent_joined.stderr | default('the command did not start') }}"
  when: clfleet_agent_joined.rc | default(1) != 0

- name: Write the options
  ansible.builtin.copy:
    content: "CLFLEET_OPTIONS={{ clfleet_agent_options | quote }}\n"
    dest: /etc/default/clfleet-agent
    mode: "0644"
  notify: Restart the agent

- name: Install the unit
  ansible.builtin.copy:
    src: clfleet-agent.service
    dest: /etc/systemd/system/
    mode: "0644"
  notify: Restart the agent

- name: Start the agent
  ansible.builtin.systemd_service:
    name: clfleet-agent
    state: started
    enabled: true
    daemon_reload: true
  when: ansible_facts.service_mgr == 'systemd'
