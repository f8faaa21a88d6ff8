---
- name: Restart the agent
  ansible.builtin.systemd_service:
    name: clfleet-agent
    state: restarted
    daemon_reload: true
  when: ansible_facts.service_mgr == 'systemd'
