---
- name: Install and join clfleet agents
  hosts: all
  become: true
  roles:
    - clfleet_agent
